// Where a loop's data come from, and how much of them an iteration brings in.
#include <math.h>

#include "analyze/advice/hot_code.h"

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

// The rows of a stencil are groups of their own, so their sum counts one array several times. The
// samples count it once, but see all that a blocked loop ever touches. Each errs upwards.
static double data_size(const struct hot_code *code)
{
    struct evidence *evidence = code->facts->evidence;
    double bytes = isnan(code->cycles) ? NAN : 0;
    vec_foreach (group, &code->measured.groups)
        bytes += access_group_size(*group);
    return fmin(bytes, footprints_of_loop(&evidence->footprints, evidence->run, code->loop));
}

unsigned traffic_level(const struct hot_code *code)
{
    unsigned level = level_holding(&code->facts->evidence->machine, data_size(code));
    if (!code->seen || level < 3)
        return level;
    const double *rates = code->seen->rates;
    if (!(rates[RATE_L1_MISSES] > NOTABLE_MISSES))
        return 1;
    return rates[RATE_L2_MISSES] > NOTABLE_MISSES ? level : 2;
}

static double walked_bytes(const struct hot_code *code, unsigned level)
{
    double nearer = level > 2 ? profile_level_size(&code->facts->evidence->machine, 2) : 0;
    double bytes = 0;
    // A small array beside a large one stays in a nearer cache.
    vec_foreach (group, &code->measured.groups)
        bytes += access_group_size(*group) < nearer ? 0 : access_group_traffic(*group);
    if (code->measured.groups.count || !code->path)
        return bytes;
    vec_foreach (stream, &code->path->streams)
        bytes += (double)MIN(llabs(stream->stride), MAX(stream->used_bytes, LINE_BYTES));
    return bytes;
}

// Only the simulator knows that one row of a stencil finds what another brought in.
double traffic_bytes(const struct hot_code *code, unsigned level)
{
    enum loop_rate misses = level > 2 ? RATE_L2_MISSES : RATE_L1_MISSES;
    double simulated = code->seen ? code->seen->rates[misses] * LINE_BYTES : NAN;
    return fmin(walked_bytes(code, level), simulated);
}

// A line that is updated in place moves as much as one that is copied, which counts twice.
double traffic_cycles(const struct hot_code *code, double bytes, unsigned level)
{
    const struct machine_profile *machine = &code->facts->evidence->machine;
    double rate = profile_bytes_per_cycle(machine, KERNEL_LOAD, level);
    vec_foreach (group, &code->measured.groups) {
        if ((*group)->stores && (*group)->stride &&
            level_holding(machine, access_group_size(*group)) >= MIN(level, 3))
            return bytes / fmin(rate, profile_bytes_per_cycle(machine, KERNEL_COPY, level));
    }
    return bytes / rate;
}

bool group_is_scattered(const struct run_access_group *group)
{
    return group->stride == RUN_UNKNOWN;
}

const struct run_variant *group_in_l1(const struct hot_code *code,
                                      const struct run_access_group *group)
{
    struct recipe recipe = { WITH(DL1), code->measured.groups.count > 1 ? group->number : 0 };
    const struct run_variant *variant = measured_recipe(&code->measured, recipe);
    return variant && !variant->is_partial ? variant : NULL;
}

// A group's first access takes its misses.
static double group_weight(const struct hot_code *code, const struct run_access_group *group)
{
    const struct hot_insn *first = hot_code_insn_at(code, group->address);
    return ((first ? first->time : 0) + code->time / 100) * access_group_size(group);
}

static bool is_costlier(const struct hot_code *code, const struct run_access_group *a,
                        const struct run_access_group *b)
{
    const struct run_variant *without_a = group_in_l1(code, a);
    const struct run_variant *without_b = group_in_l1(code, b);
    if (without_a && without_b && fabs(without_a->ratio - without_b->ratio) > without_a->spread)
        return without_a->ratio < without_b->ratio;
    return group_weight(code, a) > group_weight(code, b);
}

const struct run_access_group *costliest_group(const struct hot_code *code, group_test *test)
{
    const struct run_access_group *costliest = NULL;
    vec_foreach (group, &code->measured.groups) {
        if ((!test || test(*group)) && (!costliest || is_costlier(code, *group, costliest)))
            costliest = *group;
    }
    return costliest;
}
