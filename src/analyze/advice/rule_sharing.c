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
struct scene {
    double contended;
    double time; // all of it
};

MAP_TYPE(scene_map, uint64_t, struct scene);
MAP_TYPE(burden_map, uint32_t, const struct burden *); // by stack

struct inquiry {
    struct evidence *evidence;
    const struct contention *contention;
    struct suspects suspects;
    struct scene_map scenes;
};

static void inquiry_deinit(struct inquiry *inquiry)
{
    suspects_deinit(&inquiry->suspects);
    scene_map_deinit(&inquiry->scenes);
}

static uint64_t scene_key(const struct run *run, uint32_t stack)
{
    const struct run_frame *frame = run_stack_frame(run, stack);
    return (uint64_t)frame->function << 32 | frame->loop;
}

// The locks and barriers of a runtime library have findings of their own.
static bool is_own_access(const struct run *run, const struct burden *burden)
{
    return run_frame_function(run, run_stack_frame(run, burden->stack))->module ==
           run_frame_function(run, run_stack_frame(run, burden->own_stack))->module;
}

static void gather(struct inquiry *inquiry, const struct burden_map *burdens)
{
    const struct evidence *evidence = inquiry->evidence;
    const struct run *run = evidence->run;
    vec_foreach (sharer, &inquiry->contention->sharers) {
        uint32_t stack = run->contexts.items[sharer->context].stack;
        const struct burden **found = burden_map_find(burdens, stack);
        if (!found)
            continue;
        struct burden part = **found;
        part.time = sharer->time;
        part.samples = sharer->samples;
        suspects_add(&inquiry->suspects, 0, &part, evidence_place(evidence, part.own_stack), 1);
        scene_map_get(&inquiry->scenes, scene_key(run, stack), NULL)->contended += sharer->time;
    }
    suspects_pick(&inquiry->suspects, evidence);
}

static struct scene *scene_of(const struct inquiry *inquiry, const struct burden *burden)
{
    return scene_map_find(&inquiry->scenes, scene_key(inquiry->evidence->run, burden->stack));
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

static bool is_atomic(const struct inquiry *inquiry)
{
    return sharer_datum(inquiry->evidence->run, inquiry->contention->sharers.items)->is_atomic;
}

// At worst the line moves for every access, and at best hardly ever. Samples cannot tell which, so
// the estimate lies midway, as a ratio.
static struct forecast model_contention(const struct inquiry *inquiry)
{
    double own = is_atomic(inquiry) ? ATOMIC_NS : PLAIN_NS;
    double best = own / (own + transfer_ns(inquiry->evidence));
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
static const struct run_variant *variant_like_fix(const struct inquiry *inquiry,
                                                  const struct measured_loop *loop)
{
    const struct run_variant *alone = measured_variant(loop, WITH(ALONE));
    const struct run_variant *reading = measured_variant(loop, WITH(S2L));
    bool loses_atomics = !inquiry->contention->is_false && is_atomic(inquiry);
    return loses_atomics && alone && reading && reading->ratio < alone->ratio ? reading : alone;
}

// A loop that was timed alone may hold other contention too, or other work that parking spares it.
static struct saving estimate_saving(const struct inquiry *inquiry, struct forecast model)
{
    struct saving saving = { 0 };
    vec_foreach (entry, &inquiry->scenes) {
        const struct scene *scene = &entry->value;
        AUTO(measured_loop_deinit)
        struct measured_loop loop = measured_loop_of(inquiry->evidence->run, (uint32_t)entry->key);
        const struct run_variant *variant = variant_like_fix(inquiry, &loop);
        if (variant && 4 * scene->contended >= scene->time) {
            save(&saving, scene->time, forecast_of_variant(variant));
            saving.variant = variant->name;
            saving.timed += scene->contended;
        } else {
            save(&saving, scene->contended, model);
        }
    }
    return saving;
}

static void explain(const struct inquiry *inquiry, struct advice *advice, struct finding *finding)
{
    const struct run *run = inquiry->evidence->run;
    const struct contention *contention = inquiry->contention;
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

static void report(struct inquiry *inquiry, struct advice *advice)
{
    struct evidence *evidence = inquiry->evidence;
    const struct suspect *suspect = inquiry->suspects.notable.items;
    vec_foreach (burden, &evidence->burdens) {
        if (scene_of(inquiry, burden))
            scene_of(inquiry, burden)->time += burden->time;
    }
    struct forecast model = model_contention(inquiry);
    struct saving saving = estimate_saving(inquiry, model);
    if (saving.likely * LEAST_LOOP_GAIN < suspect->time * (LEAST_LOOP_GAIN - 1))
        return;

    const char *cause = inquiry->contention->is_false ? "false-sharing" : "true-sharing";
    struct finding *finding = advice_add(advice, evidence, cause, suspect);
    bool is_timed = 2 * saving.timed > suspect->time;
    finding->basis = is_timed ? BASIS_MEASURED : model.basis;
    finding->speedup = evidence_speedup(evidence, saving.likely);
    finding->least_speedup = evidence_speedup(evidence, saving.least);
    finding->most_speedup = evidence_speedup(evidence, saving.most);
    explain(inquiry, advice, finding);
    if (is_timed) {
        AUTO_FREE char *title = recipe_title(saving.variant);
        advice_explain(advice, finding, "The gain is what the loop showed with %s.", title);
    }
    vec_foreach (burden, &evidence->burdens) {
        const struct scene *scene = scene_of(inquiry, burden);
        burden->is_explained |= scene && 4 * scene->contended >= scene->time;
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
        AUTO(burden_map_deinit) struct burden_map burdens = { 0 };
        vec_foreach (burden, &evidence->burdens) {
            if (!burden->is_explained && is_own_access(evidence->run, burden))
                *burden_map_get(&burdens, burden->stack, NULL) = burden;
        }
        AUTO(inquiry_deinit) struct inquiry inquiry = { evidence, .contention = contention };
        gather(&inquiry, &burdens);
        if (inquiry.suspects.notable.count)
            report(&inquiry, advice);
    }
}
