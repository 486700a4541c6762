// `branch`: a loop loses much of its time to branches that go now one way and now the other.
#include <math.h>

#include "analyze/advice/effort.h"
#include "analyze/advice/forecast.h"
#include "analyze/advice/vectorizing.h"

// Mispredictions are the whole of what the model misses if they come to this much of it. The
// penalty is measured on a branch whose condition is ready at once, and a real one is slower.
#define EXPLAINING 0.5

// Code without the branch does the work of both its sides, and then chooses.
#define CHOOSING_COST 1.2

// From a loaded value to the next address: a comparison, its outcome as a number, and an addition.
#define STEERING_CYCLES 3

// A loop that goes round no more than this could take a fixed number of steps instead.
#define FEW_TRIPS 8
// The outer loop's time that its missed exits can explain, for each second of its own.
#define MOST_AFTER_EXIT 1.5

static double slowest_path(const struct modelled_loop *loop, const struct evidence *evidence)
{
    double cycles = NAN;
    vec_foreach (path, &loop->model->paths) {
        AUTO(model_estimate_deinit) struct model_estimate estimate;
        model_estimate_init(&estimate, path, &evidence->costs);
        cycles = path->mix.calls ? cycles : fmax(cycles, estimate.cycles);
    }
    return cycles;
}

// An access that a branch skips now and then looks irregular, though its address steps evenly.
static bool is_in_order(const struct modelled_loop *loop, const struct run_access_group *group)
{
    if (group->stride != RUN_UNKNOWN)
        return llabs(group->stride) <= LINE_BYTES;
    vec_foreach (path, &loop->model->paths) {
        vec_foreach (insn, &path->insns) {
            if (insn->address == group->address)
                return insn->walk == MODEL_WALK_UNIT;
        }
    }
    return false;
}

// Data that are read in order cost no more than their streaming.
static bool may_wait_for_misses(const struct modelled_loop *loop)
{
    bool streams = loop->measured.groups.count && !isnan(loop->memory_cycles);
    vec_foreach (group, &loop->measured.groups)
        streams &= is_in_order(loop, *group);
    return loop->level > 2 && !streams;
}

static bool steps_otherwise_in(const struct model_path *path, uint64_t address, int64_t stride)
{
    vec_foreach (insn, &path->insns) {
        if (insn->address == address)
            return path->streams.items[insn->stream].stride != stride;
    }
    return false;
}

// As in a merge, where each comparison decides which list is read next.
static bool branches_steer_loads(const struct model_loop *model)
{
    const struct model_path *main = model_main_path(model);
    vec_foreach (insn, &main->insns) {
        if (!insn->traits.load_bytes || insn->traits.store_bytes || !insn->walk)
            continue;
        vec_foreach (path, &model->paths) {
            if (steps_otherwise_in(path, insn->address, main->streams.items[insn->stream].stride))
                return true;
        }
    }
    return false;
}

// A predicted branch lets the next load begin at once. Without one, that load waits for this.
static double cycles_without_branches(const struct modelled_loop *loop,
                                      const struct evidence *evidence)
{
    double cycles = fmax(CHOOSING_COST * slowest_path(loop, evidence), loop->memory_cycles);
    if (branches_steer_loads(loop->model))
        return fmax(cycles, evidence->costs.core.load_latency + STEERING_CYCLES);
    return cycles;
}

static struct forecast forecast_without(const struct modelled_loop *loop,
                                        const struct evidence *evidence, double lost)
{
    double floor = cycles_without_branches(loop, evidence);
    double rest = fmax(loop->cycles - lost, floor);
    bool is_explained = lost >= EXPLAINING * (loop->cycles - floor) && !may_wait_for_misses(loop);
    return (struct forecast){
        .basis = BASIS_SIMULATED,
        .ratio = (is_explained ? floor : rest) / loop->cycles,
        .best = floor / loop->cycles / CHOOSING_COST,
        .worst = fmax(loop->cycles - lost / 2, floor) / loop->cycles,
    };
}

static bool examine(const struct modelled_loop *loop, struct evidence *evidence,
                    struct advice *advice)
{
    struct mispredictions misses = loop_mispredictions(loop, evidence);
    if (!(misses.rate > 0) || !loop->path || isnan(measured_cycles(&loop->measured)))
        return false;
    struct forecast forecast = forecast_without(loop, evidence, misses.rate * misses.penalty);
    if (!forecast_is_worth_it(forecast))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "branch", forecast, advice);
    advice_explain(advice, finding,
                   "A branch on the data is mispredicted %.0f times in 100 iterations (simulated), "
                   "and each time costs at least %.0f cycles (measured).",
                   100 * misses.rate, misses.penalty);
    advice_explain(advice, finding,
                   "An iteration takes %.1f cycles (measured); without those, it would take %.1f.",
                   loop->cycles, forecast.ratio * loop->cycles);
    finding->advice = "Do the work of both outcomes and choose by arithmetic or a conditional "
                      "move, as in `out[n] = x; n += x > limit;`. Or sort the data, so that the "
                      "branch goes one way for long.";
    return true;
}

void advise_branches(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}

// The cost of a missed exit falls mostly on the code after it, so the outer loop counts too.
static bool examine_exit(const struct modelled_loop *loop, struct evidence *evidence,
                         struct advice *advice)
{
    const struct hot_loop *hot = loop->hot;
    const struct loop_behaviour *seen = loop_behaviours_find(&evidence->behaviours, hot->id);
    if (!seen || !loop->path || !(seen->mean_trips <= FEW_TRIPS) || !loop->path->mix.data_exits ||
        !evidence->run->loops.items[hot->id].parent || !walks_through_neighbours(loop->path))
        return false;
    double missed = seen->rates[RATE_MISPREDICTIONS] * seen->mean_trips;
    if (!(missed >= EXPLAINING))
        return false;
    struct hot_spot both = hot->hot_spot;
    both.time +=
        fmin(effort_around(evidence, hot->code, hot->id).time, MOST_AFTER_EXIT * both.time);
    double ratio = loop->estimate.cycles * seen->mean_trips;
    ratio /= ratio + missed * loop_mispredictions(loop, evidence).penalty;
    struct forecast forecast = { BASIS_BOUND, ratio, ratio, .worst = 1 };
    if (!forecast_is_worth_it(forecast))
        return false;

    struct finding *finding = advice_add_forecast(advice, evidence, "branch", &both, forecast);
    advice_explain(advice, finding,
                   "The data end the loop after %.1f iterations on average, and the processor "
                   "guesses wrong %.1f times in each such pass (simulated).",
                   seen->mean_trips, missed);
    finding->advice =
        "Take a fixed number of steps with no branch on the data, as a sorting network "
        "or a comparison of whole words does; or make the passes more alike.";
    return true;
}

void advise_unforeseen_exits(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine_exit, advice);
}
