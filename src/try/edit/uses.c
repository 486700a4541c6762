#include "try/edit/uses.h"

#include "base/text.h"

#define ASSIGNMENTS "= += -= *= /= %= &= |= ^= <<= >>= ++ --"
#define JUMPS                                                                                    \
    "break continue goto return throw while do for switch asm exit cycle call stop print write " \
    "read go"
#define KEYWORDS "if else then end endif elseif sizeof static_cast std"
#define MAXIMA "max fmax fmaxf MAX"
#define MINIMA "min fmin fminf MIN"
#define PURE_FUNCTIONS                                                                             \
    MAXIMA " " MINIMA " abs fabs fabsf sqrt sqrtf exp expf log logf sin sinf cos cosf tanh tanhf " \
           "pow powf floor ceil fma size double float int"

// By custom it is a macro, which mostly stands for a subscript or a constant.
static bool is_in_capitals(const char *name)
{
    return !strpbrk(name, "abcdefghijklmnopqrstuvwxyz");
}

static struct use read_use(const struct source *source, size_t at)
{
    struct use use = { .whole = { at, at + 1 } };
    for (const char *members = source->is_fortran ? "%" : ". ->";;) {
        if (source_is(source, use.whole.end, "[ (")) {
            use.subscripts = use.subscripts ?: use.whole.end;
            use.whole.end = source_skip(source, use.whole.end);
        } else if (source_is(source, use.whole.end, members)) {
            use.whole.end += 2;
        } else {
            break;
        }
    }
    use.subscripts = use.subscripts ?: use.whole.end;
    use.is_written =
        source_is(source, use.whole.end, ASSIGNMENTS) || source_is(source, at - 1, "++ --");
    return use;
}

static bool is_declared(const struct source *source, const struct use *use)
{
    size_t before = use->whole.first - 1;
    return !source->is_fortran && source_at(source, before)->kind == LEXEME_NAME &&
           !source_is(source, before, "else") && source_is(source, use->whole.end, "= ; ,");
}

static bool is_understood(const struct source *source, const struct use *use)
{
    if (use->is_written)
        return !source_is(source, use->whole.first - 1, "* &");
    bool is_call =
        !source->is_fortran && !use_is_scalar(use) && source_is(source, use->subscripts, "(");
    return !is_call || source_is(source, use->subscripts - 1, PURE_FUNCTIONS) ||
           is_in_capitals(source_at(source, use->subscripts - 1)->text);
}

bool uses_find(const struct source *source, struct stretch body, struct uses *uses)
{
    for (size_t at = body.first; at < body.end; at++) {
        enum lexeme_kind kind = source_at(source, at)->kind;
        bool sets_unknown = source_is(source, at, ASSIGNMENTS) && source_is(source, at - 1, ")") &&
                            !source->is_fortran;
        if (kind == LEXEME_DIRECTIVE || source_is(source, at, JUMPS) || sets_unknown)
            return false;
        if (kind != LEXEME_NAME || source_is(source, at, KEYWORDS) ||
            source_is(source, at - 1, source->is_fortran ? "%" : ". ->"))
            continue;
        struct use use = read_use(source, at);
        if (!is_understood(source, &use))
            return false;
        use.is_local = is_declared(source, &use);
        vec_foreach (earlier, uses)
            use.is_local |= earlier->is_local && uses_share_base(source, earlier, &use);
        vec_push(uses, use);
    }
    return true;
}

bool uses_share_base(const struct source *source, const struct use *a, const struct use *b)
{
    return source_stretches_equal(source, (struct stretch){ a->whole.first, a->subscripts },
                                  (struct stretch){ b->whole.first, b->subscripts });
}

// Up to the end of its last subscript, so that the members of one element count as it.
static struct stretch element_of(const struct source *source, const struct use *use)
{
    struct stretch element = use->whole;
    while (element.end > use->subscripts && !source_is(source, element.end - 1, "] )"))
        element.end--;
    return element;
}

bool use_is_only_element(const struct source *source, const struct uses *uses,
                         const struct use *use)
{
    vec_foreach (other, uses) {
        bool is_within = other->whole.first > use->subscripts && other->whole.end < use->whole.end;
        if (is_within && !use_is_scalar(other))
            return false;
        if (uses_share_base(source, use, other) &&
            !source_stretches_equal(source, element_of(source, use), element_of(source, other)))
            return false;
    }
    return true;
}

// What is assigned to it.
static struct stretch value_of(const struct source *source, const struct use *use)
{
    struct stretch rest = { use->whole.end + 1, source->lexemes.count };
    return (struct stretch){ rest.first, source_find(source, rest, ";") };
}

bool use_is_private(const struct source *source, struct stretch body, const struct uses *uses,
                    const struct use *use)
{
    const struct use *first = uses->items;
    while (!uses_share_base(source, first, use))
        first++;
    const char *name = source_at(source, first->whole.first)->text;
    return first->whole.end == first->whole.first + 1 && source_is(source, first->whole.end, "=") &&
           !source_mentions(source, value_of(source, first), name) &&
           !source_mentions(source, (struct stretch){ body.first, first->whole.first }, "if ?");
}

// Whether all the marks outside brackets are among these.
static bool has_only(const struct source *source, struct stretch value, const char *marks)
{
    for (size_t at = value.first; at < value.end; at = source_skip(source, at)) {
        if (source_at(source, at)->kind == LEXEME_MARK && !source_is(source, at, "( [ . -> ::") &&
            !source_is(source, at, marks))
            return false;
    }
    return true;
}

// if (x > most) most = x;
static const char *read_extremum(const struct source *source, const struct use *use)
{
    struct stretch value = value_of(source, use);
    size_t close = use->whole.first - 1 - source_is(source, use->whole.first - 1, "{");
    size_t open = close - (value.end - value.first) - 3;
    if (open > close || !source_is(source, open - 1, "if") ||
        source_skip(source, open) != close + 1)
        return NULL;
    const char *name = source_at(source, use->whole.first)->text;
    if (source_is(source, close - 1, name) && source_is(source, close - 2, "< >") &&
        source_stretches_equal(source, value, (struct stretch){ open + 1, close - 2 }))
        return source_is(source, close - 2, ">") ? "max" : "min";
    if (source_is(source, open + 1, name) && source_is(source, open + 2, "< >") &&
        source_stretches_equal(source, value, (struct stretch){ open + 3, close }))
        return source_is(source, open + 2, "<") ? "max" : "min";
    return NULL;
}

// sum = sum + x, or most = max(most, x).
static const char *read_spelt_out(const struct source *source, const struct use *use)
{
    const char *name = source_at(source, use->whole.first)->text;
    struct stretch value = value_of(source, use);
    size_t at = value.first + (source_is(source, value.first, "std") ? 2 : 0);
    if (source_is(source, at, MAXIMA " " MINIMA) && source_skip(source, at + 1) == value.end) {
        bool is_first = source_is(source, at + 2, name) && source_is(source, at + 3, ",");
        bool is_last =
            source_is(source, value.end - 2, name) && source_is(source, value.end - 3, ",");
        return !is_first && !is_last ? NULL : source_is(source, at, MAXIMA) ? "max" : "min";
    }
    if (!source_is(source, at, name))
        return read_extremum(source, use);
    if (source_is(source, at + 1, "+ -"))
        return has_only(source, value, "+ - * / % **") ? "+" : NULL;
    const char *mark = source_at(source, at + 1)->text;
    return source_is(source, at + 1, "* & | ^") && has_only(source, value, mark) ? mark : NULL;
}

static const char *read_update(const struct source *source, const struct use *use)
{
    static const char *const forms[][2] = {
        { "+= -= ++ --", "+" }, { "*=", "*" }, { "&=", "&" }, { "|=", "|" }, { "^=", "^" },
    };
    size_t at = use->whole.first;
    bool is_prefixed = source_is(source, at - 1, "++ --");
    if (use->whole.end != at + 1 || !source_is(source, at - 1 - is_prefixed, "; { } ) else"))
        return NULL;
    array_foreach (form, forms) {
        if (source_is(source, is_prefixed ? at - 1 : at + 1, (*form)[0]))
            return (*form)[1];
    }
    return source_is(source, at + 1, "=") ? read_spelt_out(source, use) : NULL;
}

const char *use_reduction(const struct source *source, const struct uses *uses,
                          const struct use *use)
{
    const char *kind = read_update(source, use);
    long stray_reads = 0;
    vec_foreach (other, uses) {
        if (!uses_share_base(source, use, other))
            continue;
        if (other->is_written && !text_equal(read_update(source, other), kind))
            return NULL;
        stray_reads += other->is_written ? -source_is(source, other->whole.end, "=") : 1;
    }
    return stray_reads ? NULL : kind;
}
