#include "analyze/loops/study.h"

#include <limits.h>
#include <math.h>

#include "analyze/function_name.h"
#include "analyze/loops/parts.h"
#include "analyze/stored_machine.h"
#include "analyze/stored_model.h"
#include "base/text.h"

static const struct {
    const char *name;
    const char *title;
    unsigned changes;
} what_ifs[WHAT_IF_COUNT] = {
    [WHAT_IF_VECTORIZED] = { "vectorized", "vectorised", MODEL_VECTORIZED },
    [WHAT_IF_VECTOR_ARITHMETIC] = { "vector_arithmetic", "vector arithmetic",
                                    MODEL_VECTOR_ARITHMETIC },
    [WHAT_IF_SINGLE_PRECISION] = { "single_precision", "single precision", MODEL_SINGLE_PRECISION },
    [WHAT_IF_FMA] = { "fma", "with FMA", MODEL_FMA },
    [WHAT_IF_NO_DIVIDER] = { "no_divider", "no divider", MODEL_NO_DIVIDER },
    [WHAT_IF_NO_CHAIN] = { "no_chain", "no chain", MODEL_NO_CHAIN },
    [WHAT_IF_UNROLLED] = { "unrolled", "unrolled", MODEL_UNROLLED },
    [WHAT_IF_NO_SPILLS] = { "no_spills", "no spills", MODEL_NO_SPILLS },
    [WHAT_IF_BOUND_LIFTED] = { "bound_lifted", "top bound lifted", 0 },
};

const char *what_if_name(enum what_if change)
{
    return what_ifs[change].name;
}

const char *what_if_title(enum what_if change)
{
    return what_ifs[change].title;
}

const char *loop_part_name(enum loop_part part)
{
    static const char *const names[] = {
        [PART_ONLY] = "main",           [PART_MAIN] = "main",       [PART_PEELED] = "peeled",
        [PART_REMAINDER] = "remainder", [PART_VERSION] = "version",
    };
    return names[part];
}

static bool is_in_function(const struct run *run, const struct run_loop *loop, const char *name)
{
    for (uint32_t call = loop->inlined; call; call = run->inlines.items[call].caller)
        if (text_equal(run->inlines.items[call].name, name))
            return true;
    return function_is_named(&run->functions.items[loop->function], name);
}

// Compilers move any vector with movups, so an access says nothing of its elements. Arithmetic
// does; and with none, the type of the data.
static unsigned element_bytes(const struct run *run, uint32_t loop, const struct model_path *path)
{
    unsigned bytes = UINT_MAX;
    vec_foreach (insn, &path->insns) {
        if (insn->role != MODEL_ROLE_CONTROL && insn->traits.is_float &&
            x86_is_arithmetic(insn->traits.operation))
            bytes = MIN(bytes, insn->traits.element_bytes);
    }
    run_foreach (access, &run->accesses) {
        int64_t size = run->types.items[run->data.items[access->datum].type].size;
        if (bytes == UINT_MAX && access->loop == loop && size > 0 && size <= 8)
            bytes = (unsigned)size;
    }
    return bytes == UINT_MAX ? 0 : bytes;
}

// As many as the widest arithmetic or access has lanes.
static uint32_t count_lanes(const struct run *run, uint32_t loop, const struct model_path *path)
{
    unsigned known = element_bytes(run, loop, path);
    uint32_t lanes = 1;
    vec_foreach (insn, &path->insns) {
        const struct x86_traits *traits = &insn->traits;
        if (insn->role == MODEL_ROLE_CONTROL || !traits->element_bytes || !traits->is_packed)
            continue;
        if (x86_is_arithmetic(traits->operation))
            lanes = MAX(lanes, (uint32_t)(traits->vector_bytes / traits->element_bytes));
        else if (insn->walk == MODEL_WALK_UNIT)
            lanes = MAX(lanes, traits->vector_bytes / (known ?: traits->element_bytes));
    }
    return lanes;
}

static void add_loop(struct loop_study *study, struct place place, double time,
                     struct loop_counts counts, const double *frame_weights)
{
    struct studied_loop loop = {
        .id = place.loop,
        .row = &study->run->loops.items[place.loop],
        .place = place,
        .code = evidence_code(&study->evidence, place.function),
        .time = study->has_time ? time : NAN,
        .share = study->has_time ? time / study->evidence.time : NAN,
        .counts = counts,
        .measured = measured_loop_of(study->run, place.loop),
    };
    if (loop.code && loop.row->is_innermost)
        loop.model = stored_model_create_weighed(loop.code, loop.id, frame_weights);
    if (loop.model && !model_main_path(loop.model))
        model_loop_destroy(take(&loop.model));
    if (loop.model) {
        const struct model_path *path = model_main_path(loop.model);
        loop.elements = MAX(path->mix.unroll, 1) * count_lanes(study->run, loop.id, path);
    }
    vec_push(&study->loops, loop);
}

static unsigned stored_vector_bytes(const struct run *run)
{
    AUTO(machine_profile_deinit) struct machine_profile profile = { 0 };
    stored_machine_load(run, &profile);
    return profile.topology.key[0] ? extensions_vector_bytes(profile.topology.extensions) : 0;
}

// Adds to `counts`, by loop, and gives the instructions of the whole run.
static int64_t sum_counts(const struct run *run, struct loop_counts *counts)
{
    uint32_t instructions = run_find_metric(run, "Ir");
    uint32_t entries = run_find_metric(run, "loop_entries");
    uint32_t iterations = run_find_metric(run, "loop_iterations");
    int64_t sum = 0;
    run_foreach (total, &run->totals) {
        uint32_t loop = run_stack_frame(run, run->contexts.items[total->context].stack)->loop;
        if (total->metric == instructions) {
            counts[loop].instructions += total->amount;
            sum += total->amount;
        } else if (total->metric == entries) {
            counts[loop].entries += total->amount;
        } else if (total->metric == iterations) {
            counts[loop].iterations += total->amount;
        }
    }
    return sum;
}

struct error *loop_study_init(struct loop_study *study, const struct run *run,
                              const struct loop_filter *filter)
{
    *study = (struct loop_study){ run, .vector_bytes = stored_vector_bytes(run) };
    evidence_init(&study->evidence, run);
    study->has_time = study->evidence.time > 0;
    const char *function = NULL;
    if (filter->function)
        TRY(function_name_resolve(run, filter->function, &function));

    AUTO_FREE double *times = new_array(double, run->loops.count);
    run_foreach (frame, &run->frames)
        times[frame->loop] += study->evidence.frame_time[run_id(&run->frames, frame)];
    AUTO_FREE struct loop_counts *counts = new_array(struct loop_counts, run->loops.count);
    if (!study->has_time)
        study->instructions = sum_counts(run, counts);
    AUTO_FREE double *frame_weights = stored_model_weigh(run);
    run_foreach (row, &run->loops) {
        struct place place = place_of_loop(run, run_id(&run->loops, row));
        bool is_on_line = !filter->line || place.line == filter->line || row->line == filter->line;
        if (is_on_line && (!function || is_in_function(run, row, function)))
            add_loop(study, place, times[place.loop], counts[place.loop], frame_weights);
    }
    loop_parts_arrange(study);
    double covered = 0;
    vec_foreach (loop, &study->loops)
        loop->cumulative_share = covered += loop->share;
    return NULL;
}

void loop_study_deinit(struct loop_study *study)
{
    vec_foreach (loop, &study->loops) {
        measured_loop_deinit(&loop->measured);
        vec_deinit(&loop->hints);
        if (!loop->model)
            continue;
        for (size_t path = 0; study->costs && path < loop->model->paths.count; path++)
            model_estimate_deinit(&loop->estimates[path]);
        model_loop_destroy(loop->model);
    }
    vec_deinit(&study->loops);
    arena_deinit(&study->arena);
    evidence_deinit(&study->evidence);
}

void loop_study_list_forms(const struct loop_study *study, const struct core_costs *features,
                           struct form_set *forms)
{
    vec_foreach (loop, &study->loops)
        if (loop->model)
            model_list_forms(loop->model, features, forms);
}

// The model rewrites one path, but vector code runs every path for every element.
static void allow_for_other_paths(const struct model_loop *model, struct model_outcome *vectorized)
{
    if (model->path_count < 2 || !(vectorized->cycles > 0))
        return;
    vectorized->is_lower_bound = true;
    vec_foreach (path, &model->paths)
        if (path->mix.calls)
            *vectorized =
                (struct model_outcome){ NAN, .obstacle = "another path calls a function" };
}

static void estimate_loop(struct studied_loop *loop, const struct cost_table *costs)
{
    for (size_t path = 0; path < loop->model->paths.count; path++)
        model_estimate_init(&loop->estimates[path], &loop->model->paths.items[path], costs);
    if (cost_table_is_empty(costs))
        return;
    for (enum what_if change = 0; change < WHAT_IF_BOUND_LIFTED; change++)
        loop->outcomes[change] =
            model_what_if(model_main_path(loop->model), what_ifs[change].changes, costs);
    allow_for_other_paths(loop->model, &loop->outcomes[WHAT_IF_VECTORIZED]);
    allow_for_other_paths(loop->model, &loop->outcomes[WHAT_IF_VECTOR_ARITHMETIC]);
    struct model_outcome *lifted = &loop->outcomes[WHAT_IF_BOUND_LIFTED];
    lifted->cycles = model_next_bound(loop->estimates, &lifted->bound);
    lifted->is_lower_bound = loop->estimates->unknown.count;
}

void loop_study_estimate(struct loop_study *study, const struct cost_table *costs)
{
    study->costs = costs;
    vec_foreach (loop, &study->loops)
        if (loop->model)
            estimate_loop(loop, costs);
}

const struct model_estimate *studied_loop_estimate(const struct studied_loop *loop)
{
    return loop->model && loop->estimates->cycles > 0 ? loop->estimates : NULL;
}

double studied_loop_gain(const struct studied_loop *loop, enum what_if change)
{
    const struct model_estimate *now = studied_loop_estimate(loop);
    const struct model_outcome *outcome = &loop->outcomes[change];
    if (!now || now->unknown.count || outcome->is_lower_bound || !(outcome->cycles > 0))
        return NAN;
    return now->cycles / outcome->cycles;
}

void loop_study_add_notes(const struct loop_study *study, struct strset *notes)
{
    size_t unstored = 0, tangled = 0;
    vec_foreach (loop, &study->loops) {
        if (!loop->row->is_innermost || loop->model || loop->time <= 0)
            continue;
        unstored += !loop->code;
        tangled += loop->code != NULL;
    }
    if (unstored) {
        strset_printf(notes,
                      "%zu loop%s %s for the run file to keep the code. "
                      "payoff loops BINARY models them all.",
                      unstored, text_plural(unstored),
                      study->instructions ? "ran too few instructions" : "took too little time");
    }
    if (tangled) {
        strset_printf(notes,
                      "%zu innermost loop%s could not be modelled: jump tables, and calls "
                      "that never return, can hide the way round.",
                      tangled, text_plural(tangled));
    }
}

struct experiment_coverage loop_study_coverage(const struct loop_study *study)
{
    const struct run *run = study->run;
    AUTO_FREE bool *is_covered = new_array(bool, run->loops.count);
    run_foreach (variant, &run->variants)
        is_covered[variant->loop] |= variant->ratio > 0;
    double covered = 0;
    double innermost = 0;
    double both = 0;
    run_foreach (frame, &run->frames) {
        double time = study->evidence.frame_time[run_id(&run->frames, frame)];
        covered += is_covered[frame->loop] ? time : 0;
        if (!run->loops.items[frame->loop].is_innermost)
            continue;
        innermost += time;
        both += is_covered[frame->loop] ? time : 0;
    }
    return (struct experiment_coverage){ covered / study->evidence.time, both / innermost };
}
