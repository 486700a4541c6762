#include "binary/data/content.h"

#define LARGEST_FACTOR (INT64_C(1) << 31)

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

// A compiler multiplies by 9 as 8x + x, and by 7 as 8x - x.
static bool have_one_root(struct content a, struct content b)
{
    return a.root && a.root == b.root;
}

struct content content_add(struct content a, struct content b)
{
    if (a.kind == CONTENT_DISTANCE || b.kind == CONTENT_DISTANCE)
        return (struct content){ CONTENT_DISTANCE, .slack = 1 };
    if (a.kind != CONTENT_NUMBER && b.kind != CONTENT_NUMBER)
        return CONTENT_UNKNOWN;
    struct content sum = a.kind == CONTENT_NUMBER ? b : a;
    sum.offset = (int64_t)((uint64_t)a.offset + (uint64_t)b.offset);
    sum.slack = have_one_root(a, b) ? a.slack + b.slack : common_divisor(a.slack, b.slack);
    if (sum.kind != CONTENT_NUMBER || (a.slack && b.slack && !have_one_root(a, b)))
        sum.root = 0;
    else
        sum.root = a.slack ? a.root : b.root;
    return sum;
}

struct content content_subtract(struct content a, struct content b)
{
    if (b.kind != CONTENT_NUMBER)
        return (struct content){ CONTENT_DISTANCE, .slack = 1 };
    struct content difference = content_add(a, content_multiply(b, -1));
    if (have_one_root(a, b) && a.slack > b.slack) {
        difference.slack = a.slack - b.slack;
        difference.root = a.root;
    }
    return difference;
}

struct content content_multiply(struct content a, int64_t factor)
{
    if (factor == 1 || a.kind == CONTENT_DISTANCE)
        return a;
    if (magnitude(factor) > LARGEST_FACTOR)
        return CONTENT_UNKNOWN;
    if (a.kind != CONTENT_NUMBER || a.slack > LARGEST_FACTOR)
        a = CONTENT_UNKNOWN;
    a.offset = (int64_t)((uint64_t)a.offset * (uint64_t)factor);
    a.slack *= magnitude(factor);
    a.root = factor > 0 ? a.root : 0;
    return a;
}

// A mask that keeps the upper bits aligns a pointer.
struct content content_mask(struct content a, int64_t mask)
{
    if (a.kind != CONTENT_NUMBER && mask < 0)
        return content_add(a, CONTENT_UNKNOWN);
    return (struct content){ CONTENT_NUMBER, .slack = (uint64_t)mask & -(uint64_t)mask };
}

static bool is_null(struct content content)
{
    return content.kind == CONTENT_NUMBER && !content.offset && !content.slack;
}

bool content_join(struct content *into, struct content other)
{
    into->root = 0;
    if (content_is_unknown(*into) || (into->kind == CONTENT_POINTER && is_null(other)))
        return false;
    if (other.kind == CONTENT_POINTER && is_null(*into)) {
        *into = other;
        return true;
    }
    if (into->kind != other.kind || into->type != other.type) {
        *into = CONTENT_UNKNOWN;
        return true;
    }
    uint64_t apart = magnitude((int64_t)((uint64_t)into->offset - (uint64_t)other.offset));
    uint64_t slack = common_divisor(common_divisor(into->slack, other.slack), apart);
    bool loses_global = into->global && into->global != other.global;
    bool has_changed = slack != into->slack || loses_global;
    into->slack = slack;
    if (loses_global) {
        into->global = NULL;
        into->variable = other.global ? NULL : into->variable;
    }
    return has_changed;
}
