// Finds the field at an offset.
#include "base/strbuf.h"
#include "binary/data/types.h"

#define NESTING_LIMIT 64

// Names that begin with two underscores, or with one and a capital, belong to the implementation.
static bool is_reserved(const char *name)
{
    return name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
}

static const struct data_member *member_at(const struct data_type *record, uint64_t offset)
{
    vec_foreach (member, &record->members) {
        if (offset >= member->start && offset - member->start < member->size)
            return member;
    }
    return NULL;
}

// An offset that moves by less than a record is taken to walk the array in which it starts.
static bool holds_slack(const struct data_member *member, uint64_t slack)
{
    return !slack || member->type->kind == TYPE_RECORD ||
           (member->type->kind == TYPE_ARRAY && member->size > slack &&
            slack % member->type->element->size == 0);
}

static struct type_spot descend(const struct data_type *type, uint64_t offset, uint64_t slack,
                                struct strbuf *path)
{
    struct type_spot spot = { .whole = type };
    uint64_t start = 0;
    bool is_hidden = false;
    for (int depth = 0; type->kind == TYPE_RECORD && depth < NESTING_LIMIT; depth++) {
        const struct data_member *member = member_at(type, offset);
        if (!member || !holds_slack(member, slack)) {
            path->count = slack ? 0 : path->count;
            return spot;
        }
        start += member->start;
        offset -= member->start;
        is_hidden |= is_reserved(member->name) || (path->count && type->members.count == 1);
        if (!is_hidden) {
            strbuf_join(path, ".", member->name);
            spot.start = start;
        }
        type = type_element(member->type);
        if (member->type->kind != TYPE_ARRAY)
            continue;
        offset %= type->size;
        slack = 0;
        if (type->kind == TYPE_RECORD && type->members.count > 1) {
            spot = (struct type_spot){ .whole = type };
            start = path->count = 0;
            is_hidden = false;
        }
    }
    spot.leaf = type;
    return spot;
}

struct type_spot types_locate(struct types *types, const struct data_type *type, int64_t offset,
                              uint64_t slack)
{
    type = type_element(type);
    if (!type || !type->size)
        return (struct type_spot){ 0 };
    int64_t size = (int64_t)type->size;
    AUTO(strbuf_deinit) struct strbuf path = { 0 };
    struct type_spot spot = descend(type, (uint64_t)((offset % size + size) % size),
                                    slack % type->size ? slack : 0, &path);
    if (path.count)
        spot.field = strset_intern(&types->strings, strbuf_text(&path));
    return spot;
}
