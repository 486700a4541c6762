// `ports` and `front-end`: a loop saturates a unit or the front end, and could do the same work
// with fewer instructions. One that could not is at the machine's limit, and gets no finding.
#include <math.h>

#include "analyze/advice/forecast.h"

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

// The model does not know how fast stores to many different lines can retire.
static bool scatters(const struct model_path *path)
{
    vec_foreach (stream, &path->streams) {
        if (stream->stores && stream->walk == MODEL_WALK_IRREGULAR)
            return true;
    }
    return false;
}

// Unrolling saves no more than three quarters of what the loop's control was measured to take.
static struct model_outcome try_remedy(const struct modelled_loop *loop,
                                       const struct evidence *evidence, const struct remedy *remedy)
{
    struct model_outcome outcome = modelled_loop_try(loop, evidence, remedy->change);
    if (remedy->change == MODEL_UNROLLED && scatters(loop->path))
        outcome.cycles = NAN;
    double least = loop->estimate.cycles * (1 - 0.75 * measured_ratio(&loop->measured, WITH(CTRL)));
    if (remedy->change == MODEL_UNROLLED && least > outcome.cycles)
        outcome.cycles = least;
    return outcome;
}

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

// Units of which a core has one or two, and whose work can often be done otherwise.
static const char *advice_for_scarce(enum cost_unit unit)
{
    switch (unit) {
    case UNIT_INTEGER_MULTIPLY:
        return "Multiply less: share products between terms, as Horner's rule does, or step a "
               "value by adding.";
    case UNIT_CONVERT:
        return "Convert less: keep the data and the constants in one type.";
    default:
        return NULL;
    }
}

// No rewriting can be modelled, but none would get past the next limit.
static bool advise_scarce_unit(const struct modelled_loop *loop, struct evidence *evidence,
                               struct advice *advice)
{
    const struct model_estimate *estimate = &loop->estimate;
    const char *remedy = advice_for_scarce(estimate->busiest);
    double next = fmax(model_next_bound(estimate, NULL), loop->memory_cycles);
    for (enum cost_unit unit = 0; unit < UNIT_COUNT; unit++)
        next = unit == estimate->busiest ? next : fmax(next, estimate->pressure[unit]);
    struct forecast forecast = { BASIS_BOUND, next / estimate->cycles, next / estimate->cycles, 1 };
    if (estimate->bound != MODEL_PORTS || !remedy || !forecast_is_worth_it(forecast))
        return false;
    struct finding *finding = modelled_loop_advise(loop, evidence, "ports", forecast, advice);
    explain_limit(estimate, &evidence->costs.core, advice, finding);
    advice_explain(advice, finding,
                   "An iteration takes %.2f cycles, and the next limit is %.2f (modelled).",
                   estimate->cycles, next);
    finding->advice = remedy;
    return true;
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
        double gain = modelled_loop_gain(&loop, try_remedy(&loop, evidence, remedy));
        if (gain > best_gain) {
            best = remedy;
            best_gain = gain;
        }
    }
    if (!best)
        return advise_scarce_unit(&loop, evidence, advice);

    struct finding *finding = advice_add(advice, evidence, model_bound_name(bound), &hot->hot_spot);
    explain_limit(&loop.estimate, &evidence->costs.core, advice, finding);
    modelled_loop_promise(&loop, evidence, try_remedy(&loop, evidence, best), best->result, advice,
                          finding);
    const char *hint = best->hint == HINT_COUNT ? "" : compiler_hint(&loop.compiler, best->hint);
    finding->advice = arena_printf(&advice->arena, "%s%s%s", best->advice, hint, best->caveat);
    return true;
}

void advise_throughput(struct evidence *evidence, struct advice *advice)
{
    hot_loops_visit(evidence, examine, advice);
}
