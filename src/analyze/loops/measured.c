#include "analyze/loops/measured.h"

#include <math.h>

#include "base/granules.h"
#include "base/text.h"

// Two times within this factor of each other are taken as equal.
#define LIKENESS 0.9

// A loop waits for memory if it would be this much faster without: the least gain that is advised.
#define NOTABLE_GAIN 1.2

static bool has_variant(const struct measured_loop *loop, const char *name)
{
    vec_foreach (variant, &loop->variants) {
        if (text_equal((*variant)->name, name))
            return true;
    }
    return false;
}

struct measured_loop measured_loop_of(const struct run *run, uint32_t id)
{
    struct measured_loop loop = { .memory_share = NAN };
    run_foreach (experiment, &run->experiments) {
        if (experiment->loop == id && (!loop.experiment || loop.experiment->problem))
            loop.experiment = experiment;
    }
    run_foreach (variant, &run->variants) {
        if (variant->loop == id && !has_variant(&loop, variant->name))
            vec_push(&loop.variants, variant);
    }
    run_foreach (group, &run->access_groups) {
        if (group->loop == id && group->number == loop.groups.count + 1)
            vec_push(&loop.groups, group);
    }
    return loop;
}

void measured_loop_deinit(struct measured_loop *loop)
{
    vec_deinit(&loop->variants);
    vec_deinit(&loop->groups);
}

double measured_cycles(const struct measured_loop *loop)
{
    return loop->experiment && loop->experiment->cycles > 0 ? loop->experiment->cycles : NAN;
}

const struct run_variant *measured_recipe(const struct measured_loop *loop, struct recipe recipe)
{
    AUTO_FREE char *name = recipe_name(recipe);
    vec_foreach (variant, &loop->variants) {
        if (text_equal((*variant)->name, name) && (*variant)->ratio > 0)
            return *variant;
    }
    return NULL;
}

const struct run_variant *measured_variant(const struct measured_loop *loop, unsigned changes)
{
    return measured_recipe(loop, (struct recipe){ .changes = changes });
}

double measured_ratio(const struct measured_loop *loop, unsigned changes)
{
    const struct run_variant *variant = measured_variant(loop, changes);
    return variant && !variant->is_partial ? variant->ratio : NAN;
}

double access_group_traffic(const struct run_access_group *group)
{
    double lines = ceil((double)group->bytes / LINE_BYTES) * LINE_BYTES;
    if (group->stride == RUN_UNKNOWN)
        return group->rate * lines;
    return group->rate * fmin(fabs((double)group->stride), lines);
}

double access_group_size(const struct run_access_group *group)
{
    if (group->footprint != RUN_UNKNOWN)
        return (double)group->footprint;
    bool skips_lines = group->stride != RUN_UNKNOWN && group->stride && group->rate > 0 &&
                       (group->outer_step == RUN_UNKNOWN || !group->outer_step);
    if (!skips_lines)
        return (double)group->span;
    return (double)group->span * access_group_traffic(group) / group->rate /
           fabs((double)group->stride);
}

struct verdict measured_verdict(const struct measured_loop *loop)
{
    double accesses = measured_ratio(loop, WITH(LS));
    double arithmetic = measured_ratio(loop, WITH(FP));
    AUTO_FREE char *in_l1_name = recipe_name((struct recipe){ .changes = WITH(DL1) });
    // With no address that moves, all its data is in L1 already.
    bool is_in_l1 = !loop->groups.count && !has_variant(loop, in_l1_name);
    double in_l1 = is_in_l1 ? 1 : measured_ratio(loop, WITH(DL1));
    struct verdict verdict = { .most_gain = NAN };
    if (isnan(accesses) || isnan(in_l1))
        return verdict;

    // Loads and stores that hit L1 are work for the core like any other.
    double unwaiting = isnan(loop->memory_share) ? in_l1 : 1 - loop->memory_share;
    if (unwaiting * NOTABLE_GAIN > 1)
        verdict.side = SIDE_CORE;
    else
        verdict.side = unwaiting < LIKENESS * accesses ? SIDE_MEMORY : SIDE_BOTH;
    verdict.overlaps_badly = fmax(accesses, in_l1) < LIKENESS;
    if (!isnan(arithmetic))
        verdict.most_gain = fmax(accesses, arithmetic) / fmin(accesses, arithmetic);
    return verdict;
}

const char *limiting_side_name(enum limiting_side side)
{
    static const char *const names[] = { NULL, "core", "memory", "both" };
    return names[side];
}
