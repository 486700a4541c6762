// A loop's part of what its function loses.
#include <math.h>

#include "analyze/why/internal.h"

// With this much of its function's time, what holds for the function holds for the loop.
#define NEARLY_ALL 0.9

struct selection {
    const struct run *run;
    const struct u32_vec *loops;
    bool takes_inner_loops;
};

static bool selects(const struct selection *selection, uint32_t frame)
{
    const struct run *run = selection->run;
    for (uint32_t id = run->frames.items[frame].loop; id; id = run->loops.items[id].parent) {
        vec_foreach (loop, selection->loops) {
            if (*loop == id)
                return true;
        }
        if (!selection->takes_inner_loops)
            break;
    }
    return false;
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

static void study(const struct why *why, const struct selection *selection, struct why_code *code)
{
    uint32_t first = selection->loops->count ? selection->loops->items[0] : 0;
    *code = why_code_unknown(why->run->loops.items[first].function);
    code->share = selected_share(why, selection);
    code->seconds = code->share * why->seconds;
    const struct why_code *function = why_of_function(why, code->function);
    if (!function || !(code->share > 0)) {
        code->problem = function && function->problem ? function->problem
                                                      : "no time was seen to be spent in the loop";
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
    code->is_apportioned = function->is_apportioned || fraction < NEARLY_ALL;
    if (fraction >= NEARLY_ALL) {
        code->ipc = function->ipc;
        code->core_ipc = function->core_ipc;
        code->core_limit = function->core_limit;
    }
}

void why_of_loop(const struct why *why, uint32_t loop, struct why_code *code)
{
    struct u32_vec loops = { &loop, .count = 1 };
    study(why, &(struct selection){ why->run, &loops, .takes_inner_loops = true }, code);
}

void why_of_loops(const struct why *why, const struct u32_vec *loops, struct why_code *code)
{
    study(why, &(struct selection){ why->run, loops, .takes_inner_loops = false }, code);
}
