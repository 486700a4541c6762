#include "base/text.h"
#include "try/edit/edit.h"
#include "try/edit/uses.h"

#define UNROLL_COUNT "4"

static bool has_pragma(const struct source *source, const struct source_loop *loop)
{
    const struct lexeme *before = source_at(source, loop->whole.first - 1);
    return before->kind == LEXEME_DIRECTIVE &&
           (before->text[0] == '!' || strstr(before->text, "omp ") || strstr(before->text, "GCC "));
}

static bool put_before(struct source *source, const struct source_loop *loop, const char *pragma,
                       struct edit *edit)
{
    size_t at = loop->whole.first;
    const char *indent = source_indent(source, at);
    if (!indent || !loop->variable || has_pragma(source, loop))
        return false;
    struct splice splice =
        source_replacement(source, (struct stretch){ at, at },
                           arena_printf(&source->arena, "%s%s%s", pragma, source->newline, indent));
    edit->title = pragma;
    edit->text = source_splice(source, &(struct splice_vec){ &splice, .count = 1 });
    return true;
}

bool edit_unroll(struct source *source, const struct source_loop *loop, struct edit *edit)
{
    *edit = (struct edit){ 0 };
    return !source_mentions(source, loop->body, "for do while") &&
           put_before(source, loop,
                      source->is_fortran ? "!GCC$ unroll " UNROLL_COUNT
                                         : "#pragma GCC unroll " UNROLL_COUNT,
                      edit);
}

static bool is_first_write(const struct source *source, const struct uses *uses,
                           const struct use *use)
{
    for (const struct use *earlier = uses->items; earlier < use; earlier++) {
        if (earlier->is_written && uses_share_base(source, earlier, use))
            return false;
    }
    return use->is_written && !use->is_local;
}

static const char *name_of(const struct source *source, const struct use *use)
{
    return source_at(source, use->whole.first)->text;
}

static bool moves_with(const struct source *source, const struct use *use, const char *variable)
{
    return source_mentions(source, (struct stretch){ use->subscripts, use->whole.end }, variable);
}

// Returns false if one iteration may need what another wrote there.
static bool add_clause(const struct source *source, const struct source_loop *loop,
                       const struct uses *uses, const struct use *use, struct strbuf *pragma,
                       struct edit *edit)
{
    if (!use_is_scalar(use)) {
        edit->assumes_no_overlap = true;
        return use_is_only_element(source, uses, use) && moves_with(source, use, loop->variable);
    }
    const char *reduction = use_reduction(source, uses, use);
    edit->reorders_arithmetic |= reduction != NULL;
    if (reduction)
        strbuf_printf(pragma, " reduction(%s:%s)", reduction, name_of(source, use));
    else
        strbuf_printf(pragma, " lastprivate(%s)", name_of(source, use));
    return reduction || use_is_private(source, loop->body, uses, use);
}

bool edit_simd(struct source *source, const struct source_loop *loop, struct edit *edit)
{
    *edit = (struct edit){ .flag = "-fopenmp-simd" };
    AUTO_VEC struct uses uses = { 0 };
    AUTO(strbuf_deinit) struct strbuf pragma = { 0 };
    strbuf_puts(&pragma, source->is_fortran ? "!$omp simd" : "#pragma omp simd");
    if (!loop->variable || !uses_find(source, loop->body, &uses))
        return false;
    vec_foreach (use, &uses) {
        if (is_first_write(source, &uses, use) &&
            (source_mentions(source, loop->header, name_of(source, use)) ||
             !add_clause(source, loop, &uses, use, &pragma, edit)))
            return false;
    }
    return put_before(source, loop, arena_strdup(&source->arena, strbuf_text(&pragma)), edit);
}

// Whether a step of the variable leads further than to the next element.
static bool jumps_with(const struct source *source, const struct use *use, const char *variable)
{
    if (use_is_scalar(use) || !source_is(source, use->subscripts, source->is_fortran ? "(" : "["))
        return false;
    struct stretch nearest = { use->subscripts + 1, source_skip(source, use->subscripts) - 1 };
    while (!source->is_fortran && source_is(source, nearest.end + 1, "["))
        nearest = (struct stretch){ nearest.end + 2, source_skip(source, nearest.end + 1) - 1 };
    nearest.end = source_find(source, nearest, ",");
    for (size_t at = use->subscripts; at < use->whole.end; at++) {
        bool is_far = at < nearest.first || at >= nearest.end;
        if (source_is(source, at, variable) &&
            (is_far || source_is(source, at - 1, "*") || source_is(source, at + 1, "*")))
            return true;
    }
    return false;
}

static size_t count_jumps(const struct source *source, const struct uses *uses,
                          const char *variable)
{
    size_t count = 0;
    vec_foreach (use, uses)
        count += jumps_with(source, use, variable);
    return count;
}

// An element that only one of the loops moves through is still updated in the same order.
static bool may_swap(const struct source *source, const struct source_loop *outer,
                     const struct source_loop *inner, const struct uses *uses, struct edit *edit)
{
    bool is_perfect = source_stretches_equal(source, outer->body, inner->whole);
    vec_foreach (use, uses) {
        const char *name = name_of(source, use);
        if (!use->is_written || (use->is_local && is_perfect))
            continue;
        if (source_mentions(source, outer->header, name) ||
            source_mentions(source, inner->header, name))
            return false;
        if (use_is_scalar(use)) {
            bool is_reduction = use_reduction(source, uses, use);
            edit->reorders_arithmetic |= is_reduction;
            if (!is_perfect || !(is_reduction || use_is_private(source, inner->body, uses, use)))
                return false;
            continue;
        }
        edit->assumes_no_overlap = true;
        bool moves = moves_with(source, use, outer->variable) ||
                     (is_perfect && moves_with(source, use, inner->variable));
        if (!moves || !use_is_only_element(source, uses, use))
            return false;
    }
    return true;
}

static void add_own_loop(struct source *source, const struct source_loop *outer,
                         struct stretch statements, struct strbuf *text)
{
    if (statements.first == statements.end)
        return;
    const char *indent = source_indent(source, outer->whole.first);
    const char *newline = source->newline;
    strbuf_printf(text, "%s%s%s {%s%s%s%s%s}", newline, indent, source_quote(source, outer->header),
                  newline, source_indent(source, statements.first) ?: indent,
                  source_quote(source, statements), newline, indent);
}

// for j { a; for k b; c } becomes for j a; for k for j b; for j c.
static const char *split_and_swap(struct source *source, const struct source_loop *outer,
                                  const struct source_loop *inner)
{
    const char *indent = source_indent(source, outer->whole.first);
    const char *newline = source->newline;
    bool needs_braces = !source_is(source, outer->whole.first - 1, "{ } ;");
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_puts(&text, needs_braces ? "{" : "");
    add_own_loop(source, outer, (struct stretch){ outer->body.first, inner->whole.first }, &text);
    struct splice body = source_replacement(source, inner->whole, NULL);
    body.start = source_at(source, inner->header.end - 1)->end;
    strbuf_printf(&text, "%s%s%s%s%s%s%.*s", newline, indent, source_quote(source, inner->header),
                  newline, source_indent(source, inner->whole.first) ?: indent,
                  source_quote(source, outer->header), (int)(body.end - body.start),
                  source->text + body.start);
    add_own_loop(source, outer, (struct stretch){ inner->whole.end, outer->body.end }, &text);
    if (needs_braces)
        strbuf_printf(&text, "%s%s}", newline, indent);
    const char *all = strbuf_text(&text);
    return arena_strdup(&source->arena, all + strspn(all, " \t\r\n"));
}

static bool find_nest_uses(struct source *source, const struct source_loop *outer,
                           const struct source_loop *inner, struct uses *uses)
{
    struct stretch before = { outer->body.first, inner->whole.first };
    struct stretch after = { inner->whole.end, outer->body.end };
    if (before.first < before.end || after.first < after.end) {
        bool is_plain = !source_mentions(source, before, "if else { }") &&
                        !source_mentions(source, after, inner->variable);
        if (source->is_fortran || !is_plain || !source_indent(source, outer->whole.first))
            return false;
    }
    return uses_find(source, before, uses) && uses_find(source, inner->body, uses) &&
           uses_find(source, after, uses);
}

bool edit_swap(struct source *source, const struct source_loop *outer,
               const struct source_loop *inner, struct edit *edit)
{
    *edit = (struct edit){ 0 };
    AUTO_VEC struct uses uses = { 0 };
    if (!outer->variable || !inner->variable || has_pragma(source, outer) ||
        source_mentions(source, inner->header, outer->variable) ||
        source_mentions(source, outer->header, inner->variable) ||
        !find_nest_uses(source, outer, inner, &uses) ||
        !may_swap(source, outer, inner, &uses, edit))
        return false;
    uses.count = 0;
    uses_find(source, inner->body, &uses);
    if (count_jumps(source, &uses, outer->variable) >= count_jumps(source, &uses, inner->variable))
        return false;

    AUTO_VEC struct splice_vec splices = { 0 };
    if (source_stretches_equal(source, outer->body, inner->whole)) {
        vec_push(&splices,
                 source_replacement(source, outer->header, source_quote(source, inner->header)));
        vec_push(&splices,
                 source_replacement(source, inner->header, source_quote(source, outer->header)));
    } else {
        vec_push(&splices,
                 source_replacement(source, outer->whole, split_and_swap(source, outer, inner)));
    }
    edit->title = arena_printf(&source->arena, "the loops over %s and %s swapped", outer->variable,
                               inner->variable);
    edit->text = source_splice(source, &splices);
    return true;
}
