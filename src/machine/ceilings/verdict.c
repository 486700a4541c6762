#include "machine/ceilings/verdict.h"

#define CORE_TOLERANCE 0.03
#define SHARED_TOLERANCE 0.08
#define DIFFERENCE_TOLERANCE 0.2

// Even readings that agree are repeated this often, in case all were slowed alike.
#define LEAST_CORE_PASSES 8
#define LEAST_SHARED_PASSES 4

// Such a figure comes from two timings, so noise can move it either way.
static bool is_difference(struct ceiling_key key)
{
    return key.quantity == QUANTITY_TLB_REACH || key.quantity == QUANTITY_TLB_MISS ||
           key.quantity == QUANTITY_MISPREDICTION;
}

// Whether it depends on one core alone, and so follows that core's clock.
static bool is_of_one_core(struct ceiling_key key)
{
    bool is_rate = key.quantity == QUANTITY_BANDWIDTH || key.quantity == QUANTITY_FLOPS;
    return (is_rate || key.quantity == QUANTITY_LATENCY) && key.cores <= 1 && key.level <= 2;
}

static double preload_compatibility(struct ceiling_key key)
{
    if (is_difference(key))
        return DIFFERENCE_TOLERANCE;
    return is_of_one_core(key) ? CORE_TOLERANCE : SHARED_TOLERANCE;
}

static double figure_of(struct ceiling_key key, const struct reading *reading)
{
    return is_of_one_core(key) ? reading->by_clock : reading->value;
}

static int best_first(const void *left, const void *right, void *context)
{
    const struct ceiling_key *key = context;
    int order = COMPARE(figure_of(*key, left), figure_of(*key, right));
    return quantity_is_rate(key->quantity) ? -order : order;
}

static struct reading_log select_readings(const struct reading_log *log, bool disturbed_too)
{
    struct reading_log selected = { 0 };
    for (const struct reading *reading = log->readings; reading < log->readings + log->count;
         reading++)
        if (reading->value > 0 && (disturbed_too || !reading->is_disturbed))
            selected.readings[selected.count++] = *reading;
    return selected;
}

static unsigned count_near(struct ceiling_key key, const struct reading_log *log,
                           const struct reading *chosen)
{
    unsigned near = 0;
    for (unsigned i = 0; i < log->count; i++) {
        double ratio = figure_of(key, &log->readings[i]) / figure_of(key, chosen);
        near += fabs(ratio - 1) <= preload_compatibility(key);
    }
    return near;
}

struct ceiling verdict_on(const struct planned_ceiling *planned, const struct reading_log *log)
{
    struct ceiling_key key = planned->key;
    struct reading_log usable = select_readings(log, false);
    if (!usable.count)
        usable = select_readings(log, true);
    if (!usable.count)
        return (struct ceiling){ key, .value = NAN, .is_noisy = true };
    qsort_r(usable.readings, usable.count, sizeof *usable.readings, best_first, &key);

    // A hypervisor moves virtual CPUs nearer and further, so there too the usual beats the best.
    bool takes_median = is_difference(key) || key.quantity == QUANTITY_CORE_TO_CORE;
    const struct reading *chosen = &usable.readings[takes_median ? usable.count / 2 : 0];
    unsigned needed = takes_median ? MAX(usable.count / 2 + 1, 2) : 2;
    return (struct ceiling){
        .key = key,
        .value = chosen->value,
        .by_clock = chosen->by_clock,
        .working_set = planned->working_set,
        .is_noisy = chosen->is_disturbed || count_near(key, &usable, chosen) < needed,
    };
}

bool verdict_wants_more(const struct planned_ceiling *planned, const struct reading_log *log)
{
    bool is_cheap = planned->key.level <= 2 && !is_difference(planned->key);
    if (log->count < (is_cheap ? LEAST_CORE_PASSES : LEAST_SHARED_PASSES))
        return true;
    return log->count < MOST_PASSES && verdict_on(planned, log).is_noisy;
}
