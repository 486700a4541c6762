// Gives a simulated run a split, by putting a typical price in cycles on each event. The prices are
// the same on every machine, as the counts are. docs/understanding.md lists them.
#include <math.h>

#include "analyze/why/internal.h"

#define ONLY_SIMULATED "the run was simulated, and not timed"
#define NO_BRANCHES                                                                   \
    "the run was simulated without its caches or its branches; `payoff sim --models " \
    "cache,branch` has both"
#define NO_TIME "the run holds neither samples of time nor simulated counts"

#define LEAST_SITE 0.005 // of its function's cycles

struct price {
    const char *metric;
    enum why_part part;
    double cycles; // beyond those of the level before
};

// clang-format off
static const struct price prices[] = {
    { "Ir", WHY_CORE, 1.0 / 3 },
    { "Bcm", WHY_BRANCHES, 15 }, { "Bim", WHY_BRANCHES, 15 },
    { "D1mr", WHY_MEMORY, 10 },  { "D2mr", WHY_MEMORY, 30 }, { "DLmr", WHY_MEMORY, 100 },
    { "D1mw", WHY_MEMORY, 10 },  { "D2mw", WHY_MEMORY, 30 }, { "DLmw", WHY_MEMORY, 100 },
    { "I1mr", WHY_FETCH, 10 },   { "I2mr", WHY_FETCH, 30 },  { "ILmr", WHY_FETCH, 100 },
};
// clang-format on

struct frame_cycles {
    double parts[WHY_PART_COUNT];
    double datum_cycles; // the most that one total spent on a known datum
    uint32_t datum;
};

static void price_frames(const struct run *run, struct frame_cycles *frames)
{
    AUTO_FREE struct price *by_metric = new_array(struct price, run->metrics.count);
    array_foreach (price, prices)
        by_metric[run_find_metric(run, price->metric)] = *price;
    run_foreach (total, &run->totals) {
        const struct run_context *context = &run->contexts.items[total->context];
        const struct price *price = &by_metric[total->metric];
        struct frame_cycles *frame = &frames[run->stacks.items[context->stack].frame];
        double cycles = price->cycles * (double)total->amount;
        frame->parts[price->part] += cycles;
        if (price->part == WHY_MEMORY && context->datum && cycles > frame->datum_cycles) {
            frame->datum_cycles = cycles;
            frame->datum = context->datum;
        }
    }
}

static double sum_of(const double parts[WHY_PART_COUNT])
{
    return parts[WHY_MEMORY] + parts[WHY_BRANCHES] + parts[WHY_FETCH] + parts[WHY_CORE];
}

static void add_sites(struct why *why, const struct frame_cycles *frames,
                      const struct split_sum *functions)
{
    for (uint32_t id = 1; id < why->run->frames.count; id++) {
        uint32_t function = why->run->frames.items[id].function;
        for (enum why_part part = WHY_MEMORY; part <= WHY_BRANCHES; part++) {
            double share = frames[id].parts[part] / sum_of(functions[function].parts);
            if (!(share >= LEAST_SITE))
                continue;
            struct why_code *code = why_enter(why, function);
            uint32_t datum = part == WHY_MEMORY ? frames[id].datum : 0;
            vec_push(&code->sites, (struct why_site){ part, id, datum, share, NAN, NAN });
        }
    }
}

static bool is_simulated(const struct run *run, const char *metric)
{
    return run->metrics.items[run_find_metric(run, metric)].basis == BASIS_SIMULATED;
}

// Files that simulated less than the others would pass for code that loses nothing.
static bool all_files_have(const struct run *run, const char *name)
{
    uint32_t id = run_find_metric(run, name);
    size_t holders = 0;
    vec_foreach (part, &run->parts) {
        vec_foreach (metric, &part->metrics)
            holders += *metric == id;
    }
    return is_simulated(run, name) && holders == run->parts.count - 1;
}

void why_price_counts(struct why *why)
{
    const struct run *run = why->run;
    if (!is_simulated(run, "Ir")) {
        why->problem = NO_TIME;
        return;
    }
    if (!all_files_have(run, "D1mr") || !all_files_have(run, "Bcm")) {
        why->problem = NO_BRANCHES;
        return;
    }
    AUTO_FREE struct frame_cycles *frames = new_array(struct frame_cycles, run->frames.count);
    AUTO_FREE struct split_sum *functions = new_array(struct split_sum, run->functions.count);
    struct split_sum program = { 0 };
    price_frames(run, frames);
    for (uint32_t id = 1; id < run->frames.count; id++) {
        split_sum_add(&functions[run->frames.items[id].function], frames[id].parts, NAN, 1);
        split_sum_add(&program, frames[id].parts, NAN, 1);
    }
    why->problem = ONLY_SIMULATED;
    why->split = split_sum_mean(&program, BASIS_SIMULATED);
    if (!why->split.basis)
        return;
    for (uint32_t id = 1; id < run->frames.count; id++)
        why->frame_shares[id] = sum_of(frames[id].parts) / sum_of(program.parts);
    for (uint32_t id = 1; id < run->functions.count; id++) {
        if (!(sum_of(functions[id].parts) > 0))
            continue;
        struct why_code *code = why_enter(why, id);
        code->seconds = NAN;
        code->share = sum_of(functions[id].parts) / sum_of(program.parts);
        code->split = split_sum_mean(&functions[id], BASIS_SIMULATED);
        code->problem = ONLY_SIMULATED;
    }
    add_sites(why, frames, functions);
}
