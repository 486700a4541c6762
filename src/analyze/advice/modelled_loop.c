#include "analyze/advice/modelled_loop.h"

#include <math.h>

#define LEAST_MAIN_SHARE 0.95
// With this much time just outside the loop, for each second in it, it goes round only a few times.
#define MOST_OUTER_TIME 0.25
// Scattered accesses with this much of the time may be missing the cache, however few they are.
#define MOST_SCATTERED_SHARE 0.5
// Streaming that takes this much of the model's cycles leaves nothing worth gaining.
#define MEMORY_BOUND_SHARE 0.85
// Measured cycles over the model's, up to which the model is right, and past which it is wrong.
#define AS_EXPECTED 1.3
#define UNEXPECTED 2.0
// A core's other thread, which in a VM may be a stranger's, can take over half of its throughput.
#define UNEXPECTED_IF_SHARED 3.0
// With its data in L1 a loop takes this much of its time, or more, if memory costs it nothing.
#define CORE_BOUND_RATIO 0.95
// The model's usual error, which widens a gain's range.
#define MODEL_ERROR 1.15

bool stream_is_scattered(const struct model_stream *stream)
{
    return stream->walk > MODEL_WALK_STRIDED ||
           (stream->walk == MODEL_WALK_STRIDED && llabs(stream->stride) >= LINE_BYTES);
}

static double scattered_time(const struct modelled_loop *loop, const struct evidence *evidence)
{
    double time = 0;
    vec_foreach (insn, &loop->path->insns) {
        if (insn->walk && stream_is_scattered(&loop->path->streams.items[insn->stream]))
            time += evidence_time_at(evidence, loop->hot->code, insn->index);
    }
    return time;
}

unsigned level_holding(const struct machine_profile *machine, double bytes)
{
    if (isnan(bytes) || !machine->topology.levels)
        return 0;
    for (unsigned level = 1; level <= machine->topology.levels; level++) {
        if (bytes <= profile_level_size(machine, level))
            return level;
    }
    return LEVEL_MEMORY;
}

// NAN if the level's bandwidth was not measured.
static double streaming_cycles(const struct model_path *path, const struct machine_profile *machine,
                               unsigned level)
{
    double bytes = 0;
    bool stores = false;
    vec_foreach (stream, &path->streams) {
        bytes += (double)llabs(stream->stride);
        stores |= stream->stride && stream->stores;
    }
    return bytes > 0
               ? bytes / profile_bytes_per_cycle(machine, stores ? KERNEL_COPY : KERNEL_LOAD, level)
               : 0;
}

static double data_size(const struct modelled_loop *loop, struct evidence *evidence)
{
    if (isnan(measured_cycles(&loop->measured)))
        return footprints_of_loop(&evidence->footprints, evidence->run, loop->hot->id);
    double bytes = 0;
    vec_foreach (group, &loop->measured.groups)
        bytes += access_group_size(*group);
    return bytes;
}

static void guess_at_memory(struct modelled_loop *loop, const struct evidence *evidence)
{
    double scattered = scattered_time(loop, evidence) / loop->hot->hot_spot.time;
    if (loop->level > 1) {
        loop->memory_cycles = streaming_cycles(loop->path, &evidence->machine, loop->level);
        scattered *= 2;
    }
    loop->waits_for_memory = scattered > MOST_SCATTERED_SHARE ||
                             loop->memory_cycles > MEMORY_BOUND_SHARE * loop->estimate.cycles;
}

static void place_data(struct modelled_loop *loop, struct evidence *evidence)
{
    loop->level = level_holding(&evidence->machine, data_size(loop, evidence));
    if (loop->path)
        guess_at_memory(loop, evidence);
    double in_l1 = measured_ratio(&loop->measured, WITH(DL1));
    bool is_as_expected = measured_cycles(&loop->measured) < AS_EXPECTED * loop->estimate.cycles;
    // With the data in L1 already, whatever that variant gains is the doing of its simpler code.
    if (is_as_expected && (loop->level == 1 || isnan(in_l1)))
        loop->waits_for_memory = false;
    else if (!isnan(in_l1))
        loop->waits_for_memory = in_l1 < MEMORY_BOUND_RATIO;
}

static bool is_within(const struct model_path *part, const struct model_path *whole)
{
    size_t matched = 0;
    vec_foreach (insn, &whole->insns)
        matched += matched < part->insns.count && part->insns.items[matched].index == insn->index;
    return matched == part->insns.count;
}

// Samples cannot tell how often a branch skips a part of the main path.
bool takes_many_paths(const struct model_loop *model)
{
    for (size_t i = 1; i < model->paths.count; i++) {
        if (is_within(&model->paths.items[i], model_main_path(model)))
            return true;
    }
    return model->main_share < LEAST_MAIN_SHARE;
}

static double outer_time(const struct evidence *evidence, const struct hot_loop *hot)
{
    const struct run *run = evidence->run;
    double time = 0;
    vec_foreach (frame, &hot->code->frames) {
        if (run->frames.items[*frame].loop == run->loops.items[hot->id].parent)
            time += evidence->frame_time[*frame];
    }
    return time;
}

// A neighbour slows a loop that fills the core, and would slow the mended one alike.
static double most_excess(const struct modelled_loop *loop)
{
    bool fills_core = loop->estimate.bound != MODEL_DEPENDENCY &&
                      measured_ratio(&loop->measured, WITH(DL1)) >= CORE_BOUND_RATIO;
    return fills_core ? UNEXPECTED_IF_SHARED : UNEXPECTED;
}

static const char *find_doubt(const struct modelled_loop *loop, const struct evidence *evidence)
{
    if (loop->estimate.unknown.count)
        return "The cost of some of its instructions is unknown, so no gain is given.";
    double excess = measured_cycles(&loop->measured) / loop->estimate.cycles;
    if (excess > most_excess(loop))
        return "It takes far longer than the model expects, so no gain is given.";
    if (takes_many_paths(loop->model) && !(excess < AS_EXPECTED))
        return "It takes several paths, and may mispredict them, so no gain is given.";
    if (outer_time(evidence, loop->hot) > MOST_OUTER_TIME * loop->hot->hot_spot.time)
        return "It seems to go round only a few times at once, so no gain is given.";
    if (isnan(loop->memory_cycles))
        return "Its data are not in L1, and the bandwidth is unknown, so no gain is given.";
    return NULL;
}

// RUN_UNKNOWN if neither the simulator nor an experiment saw the instruction take even steps.
static int64_t seen_stride(const struct modelled_loop *loop, const struct evidence *evidence,
                           uint64_t address)
{
    const struct loop_behaviour *seen = loop_behaviours_find(&evidence->behaviours, loop->hot->id);
    for (size_t i = 0; seen && i < seen->strides.count; i++) {
        if (seen->strides.items[i].address == address)
            return seen->strides.items[i].bytes;
    }
    vec_foreach (group, &loop->measured.groups) {
        if ((*group)->address == address)
            return (*group)->stride;
    }
    return RUN_UNKNOWN;
}

// A step that the code leaves open, as it does for a Fortran array of assumed shape, is usually 1.
static void learn_strides(struct modelled_loop *loop, const struct evidence *evidence)
{
    struct model_path *path = loop->model->paths.items;
    vec_foreach (insn, &path->insns) {
        if (insn->walk != MODEL_WALK_VARIABLE)
            continue;
        int64_t stride = seen_stride(loop, evidence, insn->address);
        if (stride && stride != RUN_UNKNOWN) {
            model_path_set_stride(path, insn->stream, stride);
            loop->has_open_strides = true;
        }
    }
}

void modelled_loop_init(struct modelled_loop *loop, struct evidence *evidence,
                        const struct hot_loop *hot)
{
    *loop = (struct modelled_loop){
        .hot = hot,
        .model = hot->flow ? stored_model_create(hot->code, hot->id) : NULL,
        .compiler = compiler_of_function(evidence->run, hot->code->function),
        .measured = measured_loop_of(evidence->run, hot->id),
    };
    loop->cycles = measured_cycles(&loop->measured);
    loop->path = loop->model ? model_main_path(loop->model) : NULL;
    loop->estimate.cycles = NAN;
    if (loop->path) {
        learn_strides(loop, evidence);
        model_estimate_init(&loop->estimate, loop->path, &evidence->costs);
    }
    if (isnan(loop->cycles))
        loop->cycles = loop->estimate.cycles;
    if (loop->path || !isnan(loop->cycles))
        place_data(loop, evidence);
    if (!loop->path || cost_table_is_empty(&evidence->costs))
        return;
    loop->doubt = find_doubt(loop, evidence);
    loop->is_trusted = !loop->doubt && !loop->waits_for_memory;
}

void modelled_loop_deinit(struct modelled_loop *loop)
{
    model_estimate_deinit(&loop->estimate);
    measured_loop_deinit(&loop->measured);
    if (loop->model)
        model_loop_destroy(loop->model);
}

struct mispredictions loop_mispredictions(const struct modelled_loop *loop,
                                          const struct evidence *evidence)
{
    const struct loop_behaviour *seen = loop_behaviours_find(&evidence->behaviours, loop->hot->id);
    const struct ceiling *penalty = ceiling_find(
        &evidence->machine.ceilings, (struct ceiling_key){ .quantity = QUANTITY_MISPREDICTION });
    if (!seen || !penalty)
        return (struct mispredictions){ NAN, NAN };
    // A loop's last branch may be missed once in each instance, and no rewriting removes that one.
    return (struct mispredictions){
        .rate = seen->rates[RATE_MISPREDICTIONS] - fmax(1 / seen->mean_trips, 0),
        .penalty = penalty->by_clock,
    };
}

struct model_outcome modelled_loop_try(const struct modelled_loop *loop,
                                       const struct evidence *evidence, unsigned changes)
{
    struct model_outcome outcome = { .cycles = NAN };
    if (loop->is_trusted)
        outcome = model_what_if(loop->path, changes, &evidence->costs);
    if (outcome.is_lower_bound)
        outcome.cycles = NAN;
    return outcome;
}

double modelled_loop_gain(const struct modelled_loop *loop, struct model_outcome outcome)
{
    // What slows the loop beyond the model is taken to slow the changed one too, and its data.
    // Where it beats the model, the limit that a fix would lift is the likeliest to be wrong.
    double before = fmin(loop->cycles, fmax(loop->estimate.cycles, loop->memory_cycles));
    return isnan(outcome.cycles) ? NAN : before / fmax(outcome.cycles, loop->memory_cycles);
}

static double whole_gain(const struct modelled_loop *loop, const struct evidence *evidence,
                         double gain)
{
    return evidence_speedup(evidence, loop->hot->hot_spot.time * (1 - 1 / fmax(gain, 1)));
}

// At worst the work and the streaming do not overlap; and where no sample placed the data, they
// may come from memory.
static double least_gain(const struct modelled_loop *loop, const struct evidence *evidence,
                         double cycles)
{
    double streaming = loop->memory_cycles;
    if (!loop->level)
        streaming = fmax(streaming_cycles(loop->path, &evidence->machine, LEVEL_MEMORY), 0);
    return loop->estimate.cycles / (cycles + streaming) / MODEL_ERROR;
}

void modelled_loop_promise(const struct modelled_loop *loop, const struct evidence *evidence,
                           struct model_outcome outcome, const char *change, struct advice *advice,
                           struct finding *finding)
{
    if (isnan(outcome.cycles)) {
        if (loop->doubt)
            advice_explain(advice, finding, "%s", loop->doubt);
        return;
    }
    double gain = modelled_loop_gain(loop, outcome);
    finding->basis = BASIS_MODELLED;
    finding->speedup = whole_gain(loop, evidence, gain);
    double slowest = outcome.cycles * (1 + outcome.leeway);
    struct model_outcome fastest = { .cycles = outcome.cycles / (1 + outcome.leeway) };
    finding->least_speedup = whole_gain(loop, evidence, least_gain(loop, evidence, slowest));
    finding->most_speedup =
        whole_gain(loop, evidence, modelled_loop_gain(loop, fastest) * MODEL_ERROR);
    advice_explain(
        advice, finding,
        "An iteration takes %.2f cycles; %s, %.2f, and the limit is then %s (modelled%s).",
        loop->estimate.cycles, change, outcome.cycles, model_bound_name(outcome.bound),
        loop->estimate.is_noisy ? ", from noisy timings" : "");
    if (loop->memory_cycles > outcome.cycles) {
        advice_explain(advice, finding,
                       "But its data seem to come from %s, which cannot supply them in under %.2f.",
                       level_name(loop->level), loop->memory_cycles);
    }
}

struct visit {
    modelled_loop_rule *rule;
    struct advice *advice;
};

static bool visit_loop(struct evidence *evidence, const struct hot_loop *hot, void *context)
{
    const struct visit *visit = context;
    AUTO(modelled_loop_deinit) struct modelled_loop loop;
    modelled_loop_init(&loop, evidence, hot);
    return visit->rule(&loop, evidence, visit->advice);
}

void modelled_loops_visit(struct evidence *evidence, modelled_loop_rule *rule,
                          struct advice *advice)
{
    hot_loops_visit(evidence, visit_loop, &(struct visit){ rule, advice });
}
