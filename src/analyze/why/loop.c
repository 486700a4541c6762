// A loop's part of what its function loses.
#include <math.h>

#include "analyze/why/internal.h"

// With this much of its function's time, what holds for the function holds for the loop.
#define NEARLY_ALL 0.9

struct selection {
    const struct run *run;
    uint32_t function;
    uint32_t loop;
};

static bool selects(const struct selection *selection, uint32_t id)
{
    const struct run_frame *frame = &selection->run->frames.items[id];
    return frame->function == selection->function && frame->loop == selection->loop;
}

static double selected_share(const struct why *why, const struct selection *selection)
{
    double share = 0;
    for (uint32_t frame = 1; frame < why->run->frames.count; frame++) {
        if (why->frame_shares[frame] > 0 && selects(selection, frame))
            share += why->frame_shares[frame];
    }
    return share;
}

// `fraction` is the loop's share of its function's time.
static void share_out(const struct why_code *function, const struct selection *selection,
                      double fraction, struct why_code *code)
{
    double placed[WHY_PART_COUNT] = { 0 };
    double parts[WHY_PART_COUNT] = { 0 };
    vec_foreach (site, &function->sites) {
        // A branch in a caller may lead to any part of this function.
        if (selection->run->frames.items[site->frame].function == selection->function)
            placed[site->part] += site->share;
        if (!selects(selection, site->frame))
            continue;
        struct why_site *own = vec_push(&code->sites, *site);
        own->share /= fraction;
        parts[site->part] += own->share;
    }

    double lost = 0, most_unplaced = 0;
    for (enum why_part part = 0; part < WHY_CORE; part++) {
        double unplaced = fmax(function->split.parts[part] - placed[part], 0);
        most_unplaced = fmax(most_unplaced, unplaced);
        parts[part] += unplaced;
        lost += parts[part];
    }
    // A loop cannot lose more time than it has. Samples land after the instruction at fault.
    double scale = fmax(lost, 1);
    vec_foreach (site, &code->sites)
        site->share /= scale;
    code->split.basis = function->split.basis;
    why_part_foreach (part)
        code->split.parts[part] = part == WHY_CORE ? 1 - lost / scale : parts[part] / scale;

    // Only some of the windows ran the loop, and what has no site may lie all inside it or all
    // outside.
    double misplaced = most_unplaced * fmin((1 - fraction) / fraction, 1);
    double error = hypot(function->split.error / sqrt(fraction), misplaced) + (scale - 1) / scale;
    code->split.error = isnan(error) ? NAN : fmin(error, 1);
}

static void take_gains(const struct why *why, const struct selection *selection, double fraction,
                       struct why_code *code)
{
    vec_foreach (timed, &why->gains) {
        if (!selects(selection, timed->gain.frame))
            continue;
        struct why_gain gain = timed->gain;
        gain.share = fmin(gain.share / fraction, 1);
        gain.error /= fraction;
        why_offer_gain(code, gain, timed->is_l2);
    }
}

void why_of_loop(const struct why *why, uint32_t function_id, uint32_t loop, struct why_code *code)
{
    const struct selection *selection = &(struct selection){ why->run, function_id, loop };
    *code = why_code_unknown(function_id);
    code->share = selected_share(why, selection);
    code->seconds = code->share * why->seconds;
    const struct why_code *function = why_of_function(why, code->function);
    if (!function || !(code->share > 0)) {
        code->problem = function && function->problem ? function->problem
                                                      : "no sample found it running in user mode";
        return;
    }
    code->problem = function->problem;
    code->is_pooled = function->is_pooled;
    if (!function->split.basis)
        return;

    double fraction = fmin(code->share / function->share, 1);
    share_out(function, selection, fraction, code);
    take_gains(why, selection, fraction, code);
    code->windows = function->windows;
    double memory = function->split.parts[WHY_MEMORY];
    code->contention =
        function->contention * (memory > 0 ? code->split.parts[WHY_MEMORY] / memory : 1);
    code->is_apportioned = function->is_apportioned || fraction < NEARLY_ALL;
    if (fraction >= NEARLY_ALL) {
        code->ipc = function->ipc;
        code->core_ipc = function->core_ipc;
        code->core_limit = function->core_limit;
    }
}
