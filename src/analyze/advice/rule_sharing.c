// `false-sharing` and `true-sharing`: threads take a cache line from one another.
#include <math.h>

#include "analyze/advice/forecast.h"
#include "analyze/data/sharing.h"
#include "analyze/data/touched.h"
#include "base/text.h"

#define MOST_FIELDS 4

// What an access costs when its line is at hand, on current processors.
#define ATOMIC_NS 4.0
#define PLAIN_NS 1.0

// The contended time of one loop, or of the part of a function that is in none.
struct contended_code {
    double contended;
    double time; // all of it
};

MAP_TYPE(contended_code_map, uint64_t, struct contended_code);
MAP_TYPE(cost_row_map, uint32_t, const struct cost_row *); // by stack

struct loop_experiment {
    struct evidence *evidence;
    const struct contention *contention;
    struct hot_spots hot_spots;
    struct contended_code_map contended_codes;
};

static void loop_experiment_deinit(struct loop_experiment *loop_experiment)
{
    hot_spots_deinit(&loop_experiment->hot_spots);
    contended_code_map_deinit(&loop_experiment->contended_codes);
}

static uint64_t contended_code_key(const struct run *run, uint32_t stack)
{
    const struct run_frame *frame = run_stack_frame(run, stack);
    return (uint64_t)frame->function << 32 | frame->loop;
}

// The locks and barriers of a runtime library have findings of their own.
static bool is_own_access(const struct run *run, const struct cost_row *cost_row)
{
    return run_frame_function(run, run_stack_frame(run, cost_row->stack))->module ==
           run_frame_function(run, run_stack_frame(run, cost_row->own_stack))->module;
}

static void gather(struct loop_experiment *loop_experiment, const struct cost_row_map *cost_rows)
{
    const struct evidence *evidence = loop_experiment->evidence;
    const struct run *run = evidence->run;
    vec_foreach (sharer, &loop_experiment->contention->sharers) {
        uint32_t stack = run->contexts.items[sharer->context].stack;
        const struct cost_row **found = cost_row_map_find(cost_rows, stack);
        if (!found)
            continue;
        struct cost_row part = **found;
        part.time = sharer->time;
        part.samples = sharer->samples;
        hot_spots_add(&loop_experiment->hot_spots, 0, &part,
                      evidence_place(evidence, part.own_stack), 1);
        contended_code_map_get(&loop_experiment->contended_codes, contended_code_key(run, stack),
                               NULL)
            ->contended += sharer->time;
    }
    hot_spots_pick(&loop_experiment->hot_spots, evidence);
}

static struct contended_code *contended_code_of(const struct loop_experiment *loop_experiment,
                                                const struct cost_row *cost_row)
{
    return contended_code_map_find(
        &loop_experiment->contended_codes,
        contended_code_key(loop_experiment->evidence->run, cost_row->stack));
}

static double transfer_ns(const struct evidence *evidence)
{
    double longest = NAN;
    vec_foreach (ceiling, &evidence->machine.ceilings) {
        if (ceiling->key.quantity == QUANTITY_CORE_TO_CORE)
            longest = fmax(longest, ceiling->value);
    }
    return longest;
}

static bool is_atomic(const struct loop_experiment *loop_experiment)
{
    return sharer_datum(loop_experiment->evidence->run, loop_experiment->contention->sharers.items)
        ->is_atomic;
}

// At worst the line moves for every access, and at best hardly ever. Samples cannot tell which, so
// the estimate lies midway, as a ratio.
static struct forecast model_contention(const struct loop_experiment *loop_experiment)
{
    double own = is_atomic(loop_experiment) ? ATOMIC_NS : PLAIN_NS;
    double best = own / (own + transfer_ns(loop_experiment->evidence));
    if (isnan(best))
        return (struct forecast){ BASIS_BOUND, 0, 0, 1 };
    return (struct forecast){ BASIS_MODELLED, sqrt(best), best, 1 };
}

// Seconds of CPU time.
struct saving {
    double likely;
    double least;
    double most;
    double timed; // the contended time whose saving was measured
    const char *variant;
};

static void save(struct saving *saving, double time, struct forecast forecast)
{
    saving->likely += time * (1 - fmin(forecast.ratio, 1));
    saving->least += time * (1 - fmin(forecast.worst, 1));
    saving->most += time * (1 - fmin(forecast.best, 1));
}

// A private copy needs no atomic update, which a thread that runs alone still pays for.
static const struct run_variant *variant_like_fix(const struct loop_experiment *loop_experiment,
                                                  const struct measured_loop *loop)
{
    const struct run_variant *alone = measured_variant(loop, WITH(ALONE));
    const struct run_variant *reading = measured_variant(loop, WITH(S2L));
    bool loses_atomics = !loop_experiment->contention->is_false && is_atomic(loop_experiment);
    return loses_atomics && alone && reading && reading->ratio < alone->ratio ? reading : alone;
}

// A loop that was timed alone may hold other contention too, or other work that parking spares it.
static struct saving estimate_saving(const struct loop_experiment *loop_experiment,
                                     struct forecast model)
{
    struct saving saving = { 0 };
    vec_foreach (entry, &loop_experiment->contended_codes) {
        const struct contended_code *contended_code = &entry->value;
        AUTO(measured_loop_deinit)
        struct measured_loop loop =
            measured_loop_of(loop_experiment->evidence->run, (uint32_t)entry->key);
        const struct run_variant *variant = variant_like_fix(loop_experiment, &loop);
        if (variant && 4 * contended_code->contended >= contended_code->time) {
            save(&saving, contended_code->time, forecast_of_variant(variant));
            saving.variant = variant->name;
            saving.timed += contended_code->contended;
        } else {
            save(&saving, contended_code->contended, model);
        }
    }
    return saving;
}

static void explain(const struct loop_experiment *loop_experiment, struct advice *advice,
                    struct finding *finding)
{
    const struct run *run = loop_experiment->evidence->run;
    const struct contention *contention = loop_experiment->contention;
    AUTO_VEC struct u32_vec threads = { 0 };
    AUTO_VEC struct string_vec fields = { 0 };
    contention_threads(run, contention, &threads);
    contention_fields(run, contention, &fields);
    AUTO(strbuf_deinit) struct strbuf name = { 0 };
    if (fields.count) {
        text_add_list(&name, &fields, MOST_FIELDS);
        strbuf_puts(&name, " in ");
    }
    if (!data_name_datum(run, sharer_datum(run, contention->sharers.items), &name))
        strbuf_puts(&name, "one object");
    advice_explain(advice, finding,
                   "%zu threads use %s. They use %s bytes, and each write takes the cache line "
                   "from the others.",
                   threads.count, strbuf_text(&name),
                   contention->is_false ? "different" : "the same");
    finding->advice =
        contention->is_false
            ? "Give each thread's data a cache line of its own: align it to 64 bytes, as with "
              "alignas(64), or work on a local copy and store it at the end."
            : "Let each thread work on a private copy, and combine the copies once at the end, as "
              "a reduction does; or update the shared one less often.";
}

static void report(struct loop_experiment *loop_experiment, struct advice *advice)
{
    struct evidence *evidence = loop_experiment->evidence;
    const struct hot_spot *hot_spot = loop_experiment->hot_spots.notable.items;
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (contended_code_of(loop_experiment, cost_row))
            contended_code_of(loop_experiment, cost_row)->time += cost_row->time;
    }
    struct forecast model = model_contention(loop_experiment);
    struct saving saving = estimate_saving(loop_experiment, model);
    if (saving.likely * LEAST_LOOP_GAIN < hot_spot->time * (LEAST_LOOP_GAIN - 1))
        return;

    const char *cause = loop_experiment->contention->is_false ? "false-sharing" : "true-sharing";
    struct finding *finding = advice_add(advice, evidence, cause, hot_spot);
    bool is_timed = 2 * saving.timed > hot_spot->time;
    finding->basis = is_timed ? BASIS_MEASURED : model.basis;
    finding->speedup = evidence_speedup(evidence, saving.likely);
    finding->least_speedup = evidence_speedup(evidence, saving.least);
    finding->most_speedup = evidence_speedup(evidence, saving.most);
    explain(loop_experiment, advice, finding);
    if (is_timed) {
        AUTO_FREE char *title = recipe_title(saving.variant);
        advice_explain(advice, finding, "The gain is what the loop showed with %s.", title);
    }
    vec_foreach (cost_row, &evidence->cost_rows) {
        const struct contended_code *contended_code = contended_code_of(loop_experiment, cost_row);
        cost_row->is_explained |=
            contended_code && 4 * contended_code->contended >= contended_code->time;
    }
}

void advise_sharing(struct evidence *evidence, struct advice *advice)
{
    AUTO(sharing_deinit) struct sharing sharing = { 0 };
    if (!succeeded(sharing_find(evidence->run, &sharing)))
        return;
    vec_foreach (contention, &sharing) {
        if (contention->time < LEAST_SHARE * evidence->time)
            return;
        AUTO(cost_row_map_deinit) struct cost_row_map cost_rows = { 0 };
        vec_foreach (cost_row, &evidence->cost_rows) {
            if (!cost_row->is_explained && is_own_access(evidence->run, cost_row))
                *cost_row_map_get(&cost_rows, cost_row->stack, NULL) = cost_row;
        }
        AUTO(loop_experiment_deinit)
        struct loop_experiment loop_experiment = { evidence, .contention = contention };
        gather(&loop_experiment, &cost_rows);
        if (loop_experiment.hot_spots.notable.count)
            report(&loop_experiment, advice);
    }
}
