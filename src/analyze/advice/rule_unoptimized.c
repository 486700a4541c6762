// `unoptimized`: hot code that was built without optimisation. One finding for each module, since
// one change of flags mends all of it.
#include <math.h>

#include "analyze/advice/forecast.h"
#include "analyze/advice/optimizing.h"
#include "base/text.h"
#include "x86/unoptimized.h"

// How far off the gain may be: the compiler may vectorise too, or be held back by aliasing.
#define OPTIMIZING_ERROR 2

// Of a module's time: that for which there is an estimate, and what would be left of that.
struct prospect {
    double known;
    double left;
};

enum build {
    BUILD_UNKNOWN,
    BUILD_OPTIMIZED,
    BUILD_FLAGGED,  // its recorded flags ask for no optimisation
    BUILD_APPARENT, // its flags are not recorded, but its code shows it
};

static const char *producer_of(const struct run *run, uint32_t function)
{
    return run->producers.items[run->functions.items[function].producer].text ?: "";
}

// The last -O wins, and with none it is -O0. Only gcc records its flags unasked.
static enum build judge_flags(const char *producer)
{
    const char *level = NULL;
    for (const char *flag = producer; (flag = strstr(flag, " -O")); flag++)
        level = flag + strlen(" -O");
    if (level)
        return level[0] == '0' ? BUILD_FLAGGED : BUILD_OPTIMIZED;
    bool has_flags = text_starts_with(producer, "GNU ") && strstr(producer, " -m");
    return has_flags && !strstr(producer, "GIMPLE") ? BUILD_FLAGGED : BUILD_UNKNOWN;
}

// Rust's smallest library functions are left as calls only in a debug build.
static bool is_always_inlined(const char *name)
{
    static const char *const names[] = { "core::ptr::*_ptr::*", "core::ptr::non_null::*",
                                         "core::num::<impl *>::checked_*", "*::spec_next" };
    return text_matches_any(name, names, ARRAY_SIZE(names));
}

// A pragma or an attribute can override the flags, and then the function keeps no frame pointer.
static enum build judge_function(struct evidence *evidence, uint32_t function)
{
    enum build build = judge_flags(producer_of(evidence->run, function));
    if (build == BUILD_OPTIMIZED)
        return build;
    if (is_always_inlined(evidence->run->functions.items[function].name))
        return BUILD_APPARENT;
    const struct stored_code *code = evidence_code(evidence, function);
    if (code && x86_looks_unoptimized(code->cfg))
        return build == BUILD_FLAGGED ? build : BUILD_APPARENT;
    if (build == BUILD_FLAGGED && (!code || x86_has_frame_pointer(code->cfg)))
        return build;
    return BUILD_OPTIMIZED;
}

static enum build build_of(struct evidence *evidence, enum build *builds, uint32_t stack)
{
    uint32_t function = run_stack_frame(evidence->run, stack)->function;
    if (builds[function] == BUILD_UNKNOWN)
        builds[function] = judge_function(evidence, function);
    return builds[function];
}

// Templates from system headers are built with the user's flags, so they can give those away too.
static void spread_verdicts(struct evidence *evidence, enum build *builds)
{
    const struct run *run = evidence->run;
    vec_foreach (cost_row, &evidence->cost_rows) {
        const struct run_frame *own = run_stack_frame(run, cost_row->own_stack);
        const struct run_function *leaf =
            run_frame_function(run, run_stack_frame(run, cost_row->stack));
        const struct run_function *caller = run_frame_function(run, own);
        if (leaf->module == caller->module && leaf->producer &&
            leaf->producer == caller->producer &&
            build_of(evidence, builds, cost_row->stack) == BUILD_APPARENT)
            builds[own->function] = BUILD_APPARENT;
    }
}

// Helpers that optimising would inline are blamed on the loop that calls them.
static uint32_t calling_loop(const struct run *run, uint32_t stack)
{
    uint32_t module = run_frame_function(run, run_stack_frame(run, stack))->module;
    for (uint32_t id = stack; id; id = run->stacks.items[id].caller) {
        struct place place = place_of_frame(run, run->stacks.items[id].frame);
        if (run->functions.items[place.function].module != module)
            break;
        if (place.loop && (!place.file || place_find_user(run, &place)))
            return id;
    }
    return stack;
}

static const char *advice_for(const char *producer)
{
    if (strstr(producer, "rustc"))
        return "Build with cargo build --release (or rustc -O), keep debug = true, and profile "
               "again.";
    return "Build with -O2, keep -g, and profile again: where the time goes will change.";
}

static void report(struct evidence *evidence, struct advice *advice,
                   const struct hot_spot *hot_spot, enum build build, struct prospect prospect)
{
    double ratio = prospect.left / prospect.known;
    struct forecast forecast = { BASIS_MODELLED, ratio, ratio / OPTIMIZING_ERROR,
                                 ratio * OPTIMIZING_ERROR };
    if (prospect.known < hot_spot->time / 2)
        forecast.basis = BASIS_NONE;
    struct finding *finding =
        advice_add_forecast(advice, evidence, "unoptimized", hot_spot, forecast);
    const char *producer = producer_of(evidence->run, hot_spot->place.function);
    advice_explain(advice, finding, "The hot code of %s was built without optimisation.",
                   finding->module);
    if (build == BUILD_FLAGGED)
        advice_explain(advice, finding, "Its compiler and flags: %s.", producer);
    else
        advice_explain(advice, finding,
                       "Its variables pass through the stack, and nothing is inlined.");
    if (forecast.basis)
        advice_explain(advice, finding,
                       "Without the traffic on the stack, the calls and the working out of "
                       "addresses, about %.0f%% of its time would be left (modelled).",
                       100 * ratio);
    finding->advice = advice_for(producer);
}

static bool is_unoptimized(struct evidence *evidence, enum build *builds,
                           const struct cost_row *cost_row)
{
    const struct run *run = evidence->run;
    return run_frame_function(run, run_stack_frame(run, cost_row->stack))->module ==
               run_frame_function(run, run_stack_frame(run, cost_row->own_stack))->module &&
           !cost_row->family && build_of(evidence, builds, cost_row->own_stack) != BUILD_OPTIMIZED;
}

static void find_prospects(struct evidence *evidence, enum build *builds,
                           struct prospect *prospects)
{
    const struct run *run = evidence->run;
    AUTO(optimizing_deinit) struct optimizing optimizing;
    optimizing_init(&optimizing, evidence);
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (!is_unoptimized(evidence, builds, cost_row))
            continue;
        uint32_t module = run_frame_function(run, run_stack_frame(run, cost_row->stack))->module;
        double ratio = optimizing_ratio(&optimizing, evidence, cost_row);
        cost_row->is_explained = true;
        if (!isnan(ratio)) {
            prospects[module].known += cost_row->time;
            prospects[module].left += cost_row->time * ratio;
        }
    }
}

void advise_unoptimized(struct evidence *evidence, struct advice *advice)
{
    const struct run *run = evidence->run;
    AUTO_FREE enum build *builds = new_array(enum build, run->functions.count);
    AUTO(hot_spots_deinit) struct hot_spots hot_spots = { 0 };
    spread_verdicts(evidence, builds);
    vec_foreach (cost_row, &evidence->cost_rows) {
        uint32_t module =
            run_frame_function(run, run_stack_frame(run, cost_row->own_stack))->module;
        if (!is_unoptimized(evidence, builds, cost_row))
            continue;
        struct place place = evidence_place(evidence, calling_loop(run, cost_row->own_stack));
        hot_spots_add(&hot_spots, module, cost_row, place, 1);
    }
    hot_spots_pick(&hot_spots, evidence);
    AUTO_FREE struct prospect *prospects = new_array(struct prospect, run->modules.count);
    if (hot_spots.all.count)
        find_prospects(evidence, builds, prospects);
    vec_foreach (hot_spot, &hot_spots.notable)
        report(evidence, advice, hot_spot, builds[hot_spot->place.function],
               prospects[hot_spot->key]);
}
