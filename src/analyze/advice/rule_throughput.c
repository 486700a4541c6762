// `ports` and `front-end`: a loop saturates a unit or the front end, and could do the same work
// with fewer instructions. One that could not is at the machine's limit, and gets no finding.
#include "analyze/advice/modelled_loop.h"

static const struct remedy {
    enum model_change change;
    const char *result;
    const char *advice;      // goes before the hint
    enum compiler_hint hint; // HINT_COUNT for none
    const char *caveat;
} remedies[] = {
    { MODEL_FMA, "with multiplies and adds fused", "To fuse them, ", HINT_FMA,
      ". Rounding changes, and the program then needs a processor with FMA." },
    { MODEL_UNROLLED, "unrolled four times", "To pay for the loop's control less often, ",
      HINT_UNROLL, "." },
    { MODEL_NO_SPILLS, "with nothing spilt to the stack",
      "Split the loop, or unroll it less, so that fewer values are live at once.", HINT_COUNT, "" },
};

static void explain_limit(const struct model_estimate *estimate, const struct core_costs *core,
                          struct advice *advice, struct finding *finding)
{
    if (estimate->bound == MODEL_PORTS) {
        advice_explain(advice, finding, "The %s unit is busy all the time (modelled).",
                       cost_unit_name(estimate->busiest));
    } else {
        advice_explain(advice, finding,
                       "Fetching and issuing limit it: an iteration has %.0f operations, and the "
                       "core issues at most %.0f a cycle (measured).",
                       estimate->slots, core->issue_width);
    }
}

static bool examine(struct evidence *evidence, const struct hot_loop *hot, void *context)
{
    struct advice *advice = context;
    AUTO(modelled_loop_deinit) struct modelled_loop loop;
    modelled_loop_init(&loop, evidence, hot);
    enum model_bound bound = loop.estimate.bound;
    if (!loop.is_trusted || (bound != MODEL_PORTS && bound != MODEL_FRONT_END))
        return false;

    const struct remedy *best = NULL;
    double best_gain = LEAST_LOOP_GAIN;
    array_foreach (remedy, remedies) {
        double gain = modelled_loop_gain(&loop, modelled_loop_try(&loop, evidence, remedy->change));
        if (gain > best_gain) {
            best = remedy;
            best_gain = gain;
        }
    }
    if (!best)
        return false;

    struct finding *finding = advice_add(advice, evidence, model_bound_name(bound), &hot->suspect);
    explain_limit(&loop.estimate, &evidence->costs.core, advice, finding);
    modelled_loop_promise(&loop, evidence, modelled_loop_try(&loop, evidence, best->change),
                          best->result, advice, finding);
    const char *hint = best->hint == HINT_COUNT ? "" : compiler_hint(&loop.compiler, best->hint);
    finding->advice = arena_printf(&advice->arena, "%s%s%s", best->advice, hint, best->caveat);
    return true;
}

void advise_throughput(struct evidence *evidence, struct advice *advice)
{
    hot_loops_visit(evidence, examine, advice);
}
