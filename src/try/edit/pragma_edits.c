#include "base/text.h"
#include "try/edit/edit.h"
#include "try/edit/uses.h"

#define UNROLL_COUNT "4"

static bool put_before(struct source *source, const struct source_loop *loop, const char *pragma,
                       struct edit *edit)
{
    size_t at = loop->whole.first;
    const char *indent = source_indent(source, at);
    if (!indent || !loop->variable || loop_has_pragma(source, loop))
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

// Each element that is written counts, but a scalar only once.
static bool is_first_write(const struct source *source, const struct uses *uses,
                           const struct use *use)
{
    for (const struct use *earlier = uses->items; earlier < use; earlier++) {
        if (earlier->is_written && use_is_scalar(use) && uses_share_base(source, earlier, use))
            return false;
    }
    return use->is_written && !use->is_local;
}

// Returns false if one iteration may need what another wrote there.
static bool add_clause(const struct source *source, const struct source_loop *loop,
                       const struct uses *uses, const struct use *use, struct strbuf *pragma,
                       struct edit *edit)
{
    if (!use_is_scalar(use)) {
        edit->assumes_no_overlap = true;
        return use_stays_apart(source, loop, uses, use);
    }
    const char *reduction = use_reduction(source, uses, use);
    edit->reorders_arithmetic |= reduction != NULL;
    if (reduction)
        strbuf_printf(pragma, " reduction(%s:%s)", reduction, use_name(source, use));
    else
        strbuf_printf(pragma, " lastprivate(%s)", use_name(source, use));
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
            (source_mentions(source, loop->header, use_name(source, use)) ||
             !add_clause(source, loop, &uses, use, &pragma, edit)))
            return false;
    }
    return put_before(source, loop, arena_strdup(&source->arena, strbuf_text(&pragma)), edit);
}
