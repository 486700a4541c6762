// `scalar`: a loop works on consecutive elements, one at a time or in narrow vectors.
#include <math.h>

#include "analyze/advice/vectorizing.h"
#include "analyze/loops/remarks.h"
#include "base/text.h"

// Without costs: with less arithmetic than this for each stream, vectors would only wait sooner.
#define LEAST_OPERATIONS_A_STREAM 0.5
#define MOSTLY 0.5

static bool looks_worth_it(const struct model_path *path)
{
    const struct model_mix *mix = &path->mix;
    double streams = 0;
    vec_foreach (stream, &path->streams)
        streams += stream->stride != 0;
    return !mix->all.packed && mix->flops >= LEAST_OPERATIONS_A_STREAM * streams;
}

static bool reduces_floats(const struct model_path *path)
{
    vec_foreach (insn, &path->insns) {
        if (insn->role == MODEL_ROLE_REDUCTION && insn->traits.is_float)
            return true;
    }
    return false;
}

static void quote_compiler(const struct hot_loop *hot, struct advice *advice,
                           struct finding *finding)
{
    AUTO_VEC struct u32_vec ids = { 0 };
    remarks_of_loop(hot->code, hot->id, &ids);
    vec_foreach (id, &ids) {
        const struct run_remark *remark = &hot->code->run->remarks.items[*id];
        if (strstr(remark->text, "not vectorized: ")) {
            advice_explain(advice, finding, "The compiler says: %s", remark->text);
            return;
        }
    }
}

static void add_step(struct strbuf *steps, const struct modelled_loop *loop, const char *purpose,
                     enum compiler_hint hint)
{
    strbuf_printf(steps, "%s%s, %s.", steps->count ? " " : "", purpose,
                  compiler_hint(&loop->compiler, hint));
}

static void list_steps(const struct modelled_loop *loop, double vector_bytes, struct strbuf *steps)
{
    const struct model_mix *mix = &loop->path->mix;
    bool is_packed = model_vector_ratio(&mix->all) > MOSTLY;
    if (!is_packed && modelled_loop_needs_masks(loop))
        strbuf_puts(steps, "Replace the branch by a choice between values, as min, max or a "
                           "conditional expression makes, and store in every iteration.");
    if (!is_packed && compiler_optimization(&loop->compiler) != '3')
        add_step(steps, loop, "To vectorise it", HINT_VECTORIZE);
    add_step(steps, loop, "For the full width, which ties the program to this kind of processor",
             vector_bytes == 64 ? HINT_WIDE_VECTORS : HINT_NATIVE);
    if (is_packed)
        return;
    if (mix->checks)
        strbuf_puts(steps, " Take the checks out of the loop: test the lengths before it, or "
                           "iterate over slices.");
    if (loop->has_open_strides && loop->compiler.is_fortran)
        strbuf_puts(steps, " Declare the arrays contiguous.");
    if (mix->roots && loop->model->path_count > 1)
        add_step(steps, loop, "So that a square root is no call", HINT_NO_ERRNO);
    if (reduces_floats(loop->path))
        add_step(steps, loop, "To let the sum be reordered, which changes its rounding",
                 HINT_REORDER);
    if (mix->vector_stores.count)
        add_step(steps, loop, "If the arrays never overlap", HINT_NO_ALIAS);
}

static bool examine(struct evidence *evidence, const struct hot_loop *hot, void *advice)
{
    AUTO(modelled_loop_deinit) struct modelled_loop loop;
    modelled_loop_init(&loop, evidence, hot);
    struct model_outcome outcome = modelled_loop_vectorize(&loop, evidence);
    if (isnan(outcome.cycles) &&
        (loop.is_trusted || !modelled_loop_suits_vectors(&loop) || !looks_worth_it(loop.path)))
        return false;

    struct finding *finding = advice_add(advice, evidence, "scalar", &hot->hot_spot);
    const struct model_vector_use *use = &loop.path->mix.all;
    unsigned vector_bytes = extensions_vector_bytes(evidence->machine.topology.extensions);
    advice_explain(
        advice, finding,
        "The loop walks through consecutive elements, but works on %.0f bytes at a time, "
        "where a vector holds %u.",
        (double)use->bytes / use->count, vector_bytes);
    if (reduces_floats(loop.path) && !use->packed)
        advice_explain(advice, finding,
                       "It adds into one sum, which the compiler may not reorder.");
    if (modelled_loop_needs_masks(&loop))
        advice_explain(advice, finding, "It branches on its data, which vectors cannot.");
    if (loop.path->mix.checks)
        advice_explain(advice, finding,
                       "Each iteration makes %u check%s that could end the program.",
                       loop.path->mix.checks, text_plural(loop.path->mix.checks));
    quote_compiler(hot, advice, finding);
    const char *change =
        outcome.leeway > 0 ? "midway between 256 bits and the full width" : "at the full width";
    modelled_loop_promise(&loop, evidence, outcome, change, advice, finding);

    AUTO(strbuf_deinit) struct strbuf steps = { 0 };
    list_steps(&loop, vector_bytes, &steps);
    finding->advice = arena_strdup(&((struct advice *)advice)->arena, strbuf_text(&steps));
    return true;
}

void advise_scalar(struct evidence *evidence, struct advice *advice)
{
    hot_loops_visit(evidence, examine, advice);
}
