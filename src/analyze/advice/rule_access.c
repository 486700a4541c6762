// `conflict`, `stride`, `misaligned` and `aliasing`: a loop would be faster if the same accesses
// fell on other addresses.
#include <inttypes.h>
#include <math.h>

#include "analyze/advice/loop_data.h"
#include "base/text.h"

// Of a group's accesses.
#define MANY 0.1
#define MOST 0.5

// Addresses that are a multiple of this apart fall in at most four sets of L1.
#define ROUND_STRIDE 1024

static const char padding_advice[] =
    "Make each row 64 bytes longer than it need be, so that its length is no "
    "multiple of a large power of two.";

static bool steps_over_lines(const struct run_access_group *group)
{
    return group->stride != RUN_UNKNOWN && llabs(group->stride) >= LINE_BYTES;
}

static bool has_near_outer_step(const struct run_access_group *group)
{
    return group->stride != RUN_UNKNOWN && group->outer_step != RUN_UNKNOWN && group->outer_step &&
           llabs(group->outer_step) < llabs(group->stride) &&
           2 * (int64_t)group->bytes <= llabs(group->stride);
}

static const struct run_cache *first_cache(const struct run *run)
{
    run_foreach (cache, &run->caches) {
        if (text_equal(cache->level, "L1") && cache->ways && cache->line)
            return cache;
    }
    return NULL;
}

// How many lines a cache can hold of addresses that are all `stride` apart.
static double capacity_at_stride(const struct run_cache *cache, int64_t stride)
{
    int64_t period = cache->size / cache->ways;
    int64_t power_of_two = MAX(llabs(stride) & -llabs(stride), (int64_t)cache->line);
    return (double)(MAX(period / power_of_two, 1) * cache->ways);
}

static bool advise_conflict(const struct modelled_loop *loop, struct evidence *evidence,
                            struct advice *advice)
{
    const struct run_cache *cache = first_cache(evidence->run);
    const struct run_access_group *group = costliest_group(loop, steps_over_lines);
    if (!cache || !group)
        return false;
    // The next instance comes back to this one's lines, or else all of them recur.
    double lines = has_near_outer_step(group) && llabs(group->outer_step) < LINE_BYTES
                       ? loop->measured.experiment->trips
                       : access_group_size(group) / LINE_BYTES;
    // Each copy of an unrolled loop's access may have sets of its own.
    double copies =
        fmin(MAX(group->loads, group->stores), (double)llabs(group->stride) / LINE_BYTES);
    double room = copies * capacity_at_stride(cache, group->stride);
    const struct run_variant *variant = group_in_l1(loop, group);
    struct forecast forecast = forecast_of_variant(variant);
    if (!(lines > room && lines * LINE_BYTES <= (double)cache->size) ||
        !forecast_is_worth_it(forecast))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "conflict", forecast, advice);
    advice_explain(advice, finding,
                   "The loop keeps returning to %.0f lines of %s, which would fit in L1. But they "
                   "lie %s apart, and so compete for sets that hold only %.0f.",
                   lines, group_name(loop, evidence, group, "an array", advice),
                   size_in_words((double)llabs(group->stride), advice), room);
    modelled_loop_quote(loop, variant, advice, finding);
    finding->advice = padding_advice;
    return true;
}

static bool has_round_stride(const struct run_access_group *group)
{
    return group->stride != RUN_UNKNOWN && group->stride && group->stride % ROUND_STRIDE == 0;
}

// Where a loop over rows was unrolled whole, no one group shows the conflict.
static bool advise_simulated_conflict(const struct modelled_loop *loop, struct evidence *evidence,
                                      struct advice *advice)
{
    const struct loop_behaviour *seen = loop_behaviours_find(&evidence->behaviours, loop->hot->id);
    const struct run_variant *variant = measured_variant(&loop->measured, WITH(DL1));
    const struct run_access_group *group = costliest_group(loop, has_round_stride);
    if (!seen || !variant || !group)
        return false;
    double share = seen->rates[RATE_CONFLICT] / seen->rates[RATE_L1_MISSES];
    double ratio = variant->ratio + (1 - variant->ratio) * (1 - share);
    struct forecast forecast = { BASIS_SIMULATED, ratio, variant->ratio, (1 + ratio) / 2 };
    if (!(share > MOST) || !forecast_is_worth_it(forecast))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "conflict", forecast, advice);
    advice_explain(advice, finding,
                   "The loop's rows lie %s apart, and so compete for a few sets of L1. That causes "
                   "%.0f%% of its misses there (simulated).",
                   size_in_words((double)llabs(group->stride), advice), 100 * share);
    modelled_loop_quote(loop, variant, advice, finding);
    finding->advice = padding_advice;
    return true;
}

static const char *interchange_advice(const struct modelled_loop *loop, const struct run *run,
                                      struct advice *advice)
{
    const struct run_loop *inner = &run->loops.items[loop->hot->id];
    const struct run_loop *outer = &run->loops.items[inner->parent];
    const char *partner = outer->line && outer->file == inner->file && outer->line != inner->line
                              ? arena_printf(&advice->arena, "the one on line %u", outer->line)
                              : "the one around it";
    return arena_printf(&advice->arena,
                        "Swap this loop with %s, so that the inner loop walks along a %s; or store "
                        "the array transposed.",
                        partner, loop->compiler.is_fortran ? "column" : "row");
}

// One that is consecutive now, and would step over lines if the loops were swapped.
static bool would_take_the_stride(const struct run_access_group *group)
{
    return group->stride && group->stride != RUN_UNKNOWN && !steps_over_lines(group) &&
           group->outer_step != RUN_UNKNOWN && llabs(group->outer_step) >= LINE_BYTES;
}

static bool advise_stride(const struct modelled_loop *loop, struct evidence *evidence,
                          struct advice *advice)
{
    // Once the loops are swapped, a sum is no longer carried by the inner one.
    const struct run_variant *variant =
        measured_variant(&loop->measured, WITH(UNIT) | WITH(NO_RECUR))
            ?: measured_variant(&loop->measured, WITH(UNIT));
    const struct run_access_group *group = costliest_group(loop, has_near_outer_step);
    struct forecast forecast = forecast_of_variant(variant);
    if (!variant && group && steps_over_lines(group) && llabs(group->outer_step) < LINE_BYTES) {
        variant = measured_variant(&loop->measured, WITH(DL1));
        double least = forecast_of_variant(variant).ratio;
        forecast = (struct forecast){ BASIS_BOUND, least, least, .worst = 1 };
    }
    double without_chain = fmin(measured_ratio(&loop->measured, WITH(NO_RECUR)), 1);
    if (!group || !forecast_is_worth_it(forecast) || forecast.ratio > 0.9 * without_chain)
        return false;

    bool gains_vectors =
        forecast.basis != BASIS_BOUND && forecast_consecutive(&forecast, loop, evidence);
    struct finding *finding = modelled_loop_advise(loop, evidence, "stride", forecast, advice);
    advice_explain(advice, finding,
                   "The loop steps through %s %" PRId64 " bytes at a time, and uses %u of them. "
                   "Next time round, it starts %" PRId64 " bytes further on.",
                   group_name(loop, evidence, group, "an array", advice), group->stride,
                   group->bytes, group->outer_step);
    modelled_loop_quote(loop, variant, advice, finding);
    if (gains_vectors)
        advice_explain(advice, finding,
                       "The compiler may then vectorise it, for about %.1f (modelled).",
                       forecast.ratio * loop->cycles);
    finding->advice =
        costliest_group(loop, would_take_the_stride)
            ? "Swapping the loops would only move the stride to another array. Work in square "
              "tiles of about 32 elements a side, or store this array transposed."
            : interchange_advice(loop, evidence->run, advice);
    return true;
}

static bool splits_lines(const struct run_access_group *group)
{
    return group->split >= MANY;
}

static bool advise_alignment(const struct modelled_loop *loop, struct evidence *evidence,
                             struct advice *advice)
{
    const struct run_variant *variant = measured_variant(&loop->measured, WITH(ALIGNED));
    const struct run_access_group *group = costliest_group(loop, splits_lines);
    struct forecast forecast = forecast_of_variant(variant);
    if (!group || !forecast_is_worth_it(forecast))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "misaligned", forecast, advice);
    advice_explain(advice, finding, "%.0f%% of the accesses to %s straddle two cache lines.",
                   100 * group->split, group_name(loop, evidence, group, "one array", advice));
    modelled_loop_quote(loop, variant, advice, finding);
    finding->advice = "Allocate the data on a 64-byte boundary, keep its rows and records a "
                      "multiple of the access's size, and start the loop at an aligned element.";
    return true;
}

static bool is_aliased(const struct run_access_group *group)
{
    return group->aliased >= MOST;
}

// With the data in L1 already, moving the group can gain only by parting it from the stores.
static bool advise_aliasing(const struct modelled_loop *loop, struct evidence *evidence,
                            struct advice *advice)
{
    const struct run_access_group *group = costliest_group(loop, is_aliased);
    const struct run_variant *variant = group ? group_in_l1(loop, group) : NULL;
    struct forecast forecast = forecast_of_variant(variant);
    if (loop->level != 1 || !forecast_is_worth_it(forecast))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "aliasing", forecast, advice);
    advice_explain(advice, finding,
                   "%.0f%% of the loads from %s come just after a store a multiple of 4 KiB away, "
                   "which the processor at first takes for the same address.",
                   100 * group->aliased, group_name(loop, evidence, group, "one array", advice));
    modelled_loop_quote(loop, variant, advice, finding);
    finding->advice = "Shift one of the arrays by a few hundred bytes against the other.";
    return true;
}

static bool examine(const struct modelled_loop *loop, struct evidence *evidence,
                    struct advice *advice)
{
    // In a nest, strides are those of the inner loops and outer steps are not their neighbours'.
    bool is_innermost = evidence->run->loops.items[loop->hot->id].is_innermost;
    return (is_innermost && advise_conflict(loop, evidence, advice)) ||
           (is_innermost && advise_stride(loop, evidence, advice)) ||
           advise_simulated_conflict(loop, evidence, advice) ||
           advise_alignment(loop, evidence, advice) || advise_aliasing(loop, evidence, advice);
}

void advise_access_patterns(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}
