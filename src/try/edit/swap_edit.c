#include "base/text.h"
#include "try/edit/edit.h"
#include "try/edit/uses.h"

// The body of an outer loop: its inner loops, and the runs of plain statements around them, which
// have no variable.
struct nest {
    struct source *source;
    const struct source_loop *outer;
    VEC(struct source_loop) parts;
    struct uses uses;
};

static void nest_deinit(struct nest *nest)
{
    vec_deinit(&nest->parts);
    vec_deinit(&nest->uses);
}

static bool is_perfect(const struct nest *nest)
{
    return nest->parts.count == 1;
}

// Returns false unless every loop counts, and every statement is understood.
static bool read_parts(struct nest *nest)
{
    const struct source *source = nest->source;
    struct stretch rest = nest->outer->body;
    for (; rest.first < rest.end; rest.first = vec_last(&nest->parts)->whole.end) {
        struct source_loop part = { 0 };
        bool is_loop = source_read_loop(source, rest.first, &part);
        if (!is_loop) {
            part =
                (struct source_loop){ .whole = { rest.first, source_find(source, rest, "for") } };
            part.body = part.whole;
        }
        bool is_plain = is_loop ? part.variable != NULL
                                : part.whole.end > rest.first &&
                                      !source_mentions(source, part.whole, "if else { }");
        if (!is_plain || !uses_find(source, part.body, &nest->uses))
            return false;
        vec_push(&nest->parts, part);
    }
    return nest->parts.count;
}

static bool is_in_a_header(const struct nest *nest, const char *name)
{
    vec_foreach (part, &nest->parts) {
        if (source_mentions(nest->source, part->header, name))
            return true;
    }
    return false;
}

// No loop's bounds may depend on another, and only a loop that counts a variable may use it.
static bool has_own_variables(const struct nest *nest)
{
    const struct source *source = nest->source;
    vec_foreach (loop, &nest->parts) {
        if (!loop->variable)
            continue;
        if (source_mentions(source, nest->outer->header, loop->variable))
            return false;
        vec_foreach (other, &nest->parts) {
            if (!text_equal(other->variable, loop->variable) &&
                source_mentions(source, other->whole, loop->variable))
                return false;
        }
    }
    return !is_in_a_header(nest, nest->outer->variable);
}

// An element that only one of the loops moves through is still updated in the same order.
static bool may_reorder(const struct nest *nest, const struct use *use, struct edit *edit)
{
    const struct source *source = nest->source;
    const struct source_loop *inner = nest->parts.items;
    const char *name = use_name(source, use);
    if (!use->is_written || (use->is_local && is_perfect(nest)))
        return true;
    if (source_mentions(source, nest->outer->header, name) || is_in_a_header(nest, name))
        return false;
    if (use_is_scalar(use)) {
        bool is_reduction = use_reduction(source, &nest->uses, use);
        edit->reorders_arithmetic |= is_reduction;
        return is_perfect(nest) &&
               (is_reduction || use_is_private(source, inner->body, &nest->uses, use));
    }
    edit->assumes_no_overlap = true;
    // The inner loop's iterations must stay apart whatever the outer one does meanwhile.
    struct source_loop inner_in_nest = { nest->outer->whole, .variable = inner->variable };
    return use_stays_apart(source, nest->outer, &nest->uses, use) ||
           (is_perfect(nest) && use_stays_apart(source, &inner_in_nest, &nest->uses, use));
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

static bool gains_by_swap(const struct nest *nest, const struct source_loop *inner)
{
    long saved_jumps = 0;
    vec_foreach (use, &nest->uses) {
        if (inner->variable && use->whole.first >= inner->body.first &&
            use->whole.first < inner->body.end)
            saved_jumps += jumps_with(nest->source, use, inner->variable) -
                           jumps_with(nest->source, use, nest->outer->variable);
    }
    return saved_jumps > 0;
}

static void add_part(const struct nest *nest, const struct source_loop *part, struct strbuf *text)
{
    struct source *source = nest->source;
    const char *newline = source->newline;
    const char *indent = source_indent(source, nest->outer->whole.first);
    const char *inner_indent = source_indent(source, part->whole.first) ?: indent;
    const char *outer_header = source_quote(source, nest->outer->header);
    if (!gains_by_swap(nest, part)) {
        strbuf_printf(text, "%s%s%s {%s%s%s%s%s}", newline, indent, outer_header, newline,
                      inner_indent, source_quote(source, part->whole), newline, indent);
        return;
    }
    const char *header = source_quote(source, part->header);
    strbuf_printf(text, "%s%s%s%s%s%s%s", newline, indent, header, newline, inner_indent,
                  outer_header, source_quote(source, part->whole) + strlen(header));
}

// for j { a; for k b; c } becomes for j a; for k for j b; for j c.
static const char *split_and_swap(const struct nest *nest)
{
    struct source *source = nest->source;
    size_t first = nest->outer->whole.first;
    bool needs_braces = !source_is(source, first - 1, "{ } ;");
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_puts(&text, needs_braces ? "{" : "");
    vec_foreach (part, &nest->parts)
        add_part(nest, part, &text);
    if (needs_braces)
        strbuf_printf(&text, "%s%s}", source->newline, source_indent(source, first));
    const char *all = strbuf_text(&text);
    return arena_strdup(&source->arena, all + strspn(all, " \t\r\n"));
}

bool edit_swap(struct source *source, const struct source_loop *outer,
               const struct source_loop *inner, struct edit *edit)
{
    *edit = (struct edit){ 0 };
    AUTO(nest_deinit) struct nest nest = { source, .outer = outer };
    if (!outer->variable || !inner->variable || loop_has_pragma(source, outer) ||
        !read_parts(&nest) || !has_own_variables(&nest) || !gains_by_swap(&nest, inner))
        return false;
    if (!is_perfect(&nest) && (source->is_fortran || !source_indent(source, outer->whole.first)))
        return false;
    vec_foreach (use, &nest.uses) {
        if (!may_reorder(&nest, use, edit))
            return false;
    }

    AUTO_VEC struct splice_vec splices = { 0 };
    if (is_perfect(&nest)) {
        vec_push(&splices,
                 source_replacement(source, outer->header, source_quote(source, inner->header)));
        vec_push(&splices,
                 source_replacement(source, inner->header, source_quote(source, outer->header)));
    } else {
        vec_push(&splices, source_replacement(source, outer->whole, split_and_swap(&nest)));
    }
    edit->title = arena_printf(&source->arena, "the loops over %s and %s swapped", outer->variable,
                               inner->variable);
    edit->text = source_splice(source, &splices);
    return true;
}
