// `scalar`, for a search: a loop that may leave at any element tests them one at a time.
#include <math.h>

#include "analyze/advice/vectorizing.h"

// With fewer, testing the rest of the last block would take much of the gain.
#define LEAST_TRIPS 256

// It changes nothing, and knows where its data end, so it can safely look past what it finds.
static bool is_bounded_search(const struct model_path *path)
{
    bool has_end = false;
    vec_foreach (insn, &path->insns) {
        if (insn->traits.store_bytes || insn->role == MODEL_ROLE_REDUCTION)
            return false;
        has_end |= insn->is_exit && insn->role == MODEL_ROLE_CONTROL;
    }
    return has_end && path->mix.data_exits && !path->mix.all.packed &&
           walks_through_neighbours(path);
}

// NAN if neither an experiment nor the simulator saw it end.
static double trips_of(const struct modelled_loop *loop, const struct evidence *evidence)
{
    if (loop->measured.experiment && loop->measured.experiment->trips > 0)
        return loop->measured.experiment->trips;
    const struct loop_behaviour *seen = loop_behaviours_find(&evidence->behaviours, loop->hot->id);
    return seen ? seen->mean_trips : NAN;
}

static bool examine(const struct modelled_loop *loop, struct evidence *evidence,
                    struct advice *advice)
{
    double trips = trips_of(loop, evidence);
    if (!loop->is_trusted || !(trips >= LEAST_TRIPS) || loop->model->path_count > 1 ||
        !is_bounded_search(loop->path))
        return false;
    struct model_outcome outcome =
        model_native_build(loop->path, MODEL_LATE_EXIT, &evidence->costs);
    if (outcome.is_lower_bound || !(modelled_loop_gain(loop, outcome) >= LEAST_LOOP_GAIN))
        return false;

    struct finding *finding = advice_add(advice, evidence, "scalar", &loop->hot->hot_spot);
    advice_explain(advice, finding,
                   "The loop goes round about %.0f times over consecutive elements (estimated). "
                   "Since any of them could end it, the compiler tests one at a time.",
                   trips);
    modelled_loop_promise(loop, evidence, outcome, "in vectors", advice, finding);
    finding->advice = arena_printf(
        &advice->arena,
        "Test 64 elements in an inner loop with no exit, joining the results with | or &, and "
        "leave only between those blocks. To vectorise that, %s. For the full width, %s. Or, if "
        "the data seldom change, sort or hash them.",
        compiler_hint(&loop->compiler, HINT_VECTORIZE),
        compiler_hint(&loop->compiler, HINT_NATIVE));
    return true;
}

void advise_searches(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}
