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

// As in (*p)++ or AT(i) = 0, but not in if (x) ++n.
static bool sets_unknown(const struct source *source, size_t at)
{
    bool is_prefix =
        source_is(source, at, "++ --") && source_at(source, at + 1)->kind == LEXEME_NAME;
    return !source->is_fortran && source_is(source, at, ASSIGNMENTS) &&
           source_is(source, at - 1, ")") && !is_prefix;
}

bool uses_find(const struct source *source, struct stretch body, struct uses *uses)
{
    for (size_t at = body.first; at < body.end; at++) {
        enum lexeme_kind kind = source_at(source, at)->kind;
        if (kind == LEXEME_DIRECTIVE || source_is(source, at, JUMPS) || sets_unknown(source, at))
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

// Whether the body touches no other element of this array, and no subscript is itself an element.
static bool is_only_element(const struct source *source, const struct uses *uses,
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

// For each subscript, the name that is all of it, or else NULL.
static void list_subscripts(const struct source *source, const struct use *use,
                            struct string_vec *names)
{
    const char *openings = source->is_fortran ? "( ," : "[";
    for (size_t at = use->subscripts; at < use->whole.end && source_is(source, at, openings);) {
        struct stretch inside = { at + 1, use->whole.end };
        inside.end = source_find(source, inside, source->is_fortran ? ", )" : "]");
        const struct lexeme *first = source_at(source, inside.first);
        bool is_name = inside.end == inside.first + 1 && first->kind == LEXEME_NAME;
        vec_push(names, is_name ? first->text : NULL);
        at = inside.end + !source->is_fortran;
    }
}

static bool is_invariant(const struct source *source, const struct source_loop *loop,
                         const char *name)
{
    for (size_t at = loop->whole.first; at < loop->whole.end; at++) {
        if (source_is(source, at, name) &&
            (source_is(source, at + 1, ASSIGNMENTS) || source_is(source, at - 1, "++ --")))
            return false;
    }
    return true;
}

// In a loop over j, a[i][j] meets a[k][j] only within one iteration. So it does a[j][i].
static bool meet_in_one_iteration(const struct source *source, const struct source_loop *loop,
                                  const struct string_vec *a, const struct string_vec *b)
{
    for (size_t p = 0; p < a->count && a->count == b->count; p++) {
        for (size_t q = 0; q < b->count && text_equal(a->items[p], loop->variable); q++) {
            bool is_mirrored = a->items[q] && text_equal(a->items[q], b->items[p]) &&
                               is_invariant(source, loop, a->items[q]);
            if (text_equal(b->items[q], loop->variable) && (p == q || is_mirrored))
                return true;
        }
    }
    return false;
}

bool use_stays_apart(const struct source *source, const struct source_loop *loop,
                     const struct uses *uses, const struct use *use)
{
    struct stretch subscripts = { use->subscripts, use->whole.end };
    if (source_mentions(source, subscripts, loop->variable) && is_only_element(source, uses, use))
        return true;
    AUTO_VEC struct string_vec own = { 0 };
    list_subscripts(source, use, &own);
    vec_foreach (other, uses) {
        AUTO_VEC struct string_vec others = { 0 };
        list_subscripts(source, other, &others);
        if (uses_share_base(source, use, other) &&
            !meet_in_one_iteration(source, loop, &own, &others))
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
