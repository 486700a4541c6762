// `tlb` and `latency`: a loop waits for one access after another, to addresses that the processor
// cannot foresee or cannot translate quickly.
#include <math.h>

#include "analyze/advice/streaming.h"
#include "base/text.h"
#include "x86/operands.h"

// With no DL1 to go by: a loop waits for memory if it takes this many times the model's cycles, and
// its accesses hold this much of its time.
#define FAR_SLOWER 2.5
#define MOSTLY 0.5

// The most cycles that a miss in each TLB costs on any processor, in a virtual machine.
#define SLOWEST_SECOND_LEVEL 12
#define SLOWEST_WALK 800

// No prefetcher gets going within so few.
#define BRIEF_VISIT_BYTES (2 * LINE_BYTES)

// Only a guess at the new order could be timed, so the range of such a gain is wide.
#define REORDERING_ERROR 2

// A few elements in a row, at a new place each time, as in a graph's lists of neighbours.
static bool is_brief_visit(const struct modelled_loop *loop, const struct run_access_group *group)
{
    return group->stride && !group_is_scattered(group) && group->outer_step == RUN_UNKNOWN &&
           loop->measured.experiment->trips * (double)llabs(group->stride) <= BRIEF_VISIT_BYTES &&
           group_time(loop, group) > MOSTLY * loop->hot->hot_spot.time;
}

// The costliest group whose addresses the processor cannot foresee, or NULL.
static const struct run_access_group *unforeseen_group(const struct modelled_loop *loop)
{
    vec_foreach (group, &loop->measured.groups) {
        if (is_brief_visit(loop, *group))
            return *group;
    }
    return costliest_group(loop, group_is_scattered);
}

static bool is_any(UNUSED const struct run_access_group *group)
{
    return true;
}

static double time_in_accesses(const struct hot_loop *hot)
{
    double time = 0;
    vec_foreach (insn, &hot->insns)
        time += x86_memory_operand(&insn->insn) ? insn->time : 0;
    return time;
}

static double time_in_far_jumps(const struct modelled_loop *loop, const struct evidence *evidence)
{
    double time = 0;
    vec_foreach (group, &loop->measured.groups) {
        if ((group_is_scattered(*group) || is_brief_visit(loop, *group)) &&
            access_group_size(*group) > profile_level_size(&evidence->machine, 2))
            time += group_time(loop, *group);
    }
    return time;
}

static bool has_one_path(const struct modelled_loop *loop)
{
    return loop->path && loop->model->path_count < 2;
}

// A search of a tree or of a sorted array chooses its way, by a branch or a conditional move.
static bool walks_list(const struct modelled_loop *loop, const struct run_access_group *group)
{
    if (!text_equal(group->pattern, RUN_PATTERN_CHASE) || !has_one_path(loop))
        return false;
    vec_foreach (insn, &loop->path->insns) {
        if (insn->role == MODEL_ROLE_RECURRENCE && strstr(insn->form.name, "cmov"))
            return false;
    }
    return true;
}

// The cycles of an iteration if nothing missed; NAN if memory is not what it waits for.
static double cycles_without_misses(const struct modelled_loop *loop,
                                    const struct evidence *evidence)
{
    double in_l1 = measured_ratio(&loop->measured, WITH(DL1));
    if (!isnan(in_l1))
        return loop->waits_for_memory ? fmax(in_l1 * loop->cycles, loop->estimate.cycles) : NAN;
    double time = loop->hot->hot_spot.time;
    if (!has_one_path(loop))
        return (1 - time_in_far_jumps(loop, evidence) / time) * loop->cycles;
    bool waits = loop->cycles > FAR_SLOWER * loop->estimate.cycles &&
                 time_in_accesses(loop->hot) > MOSTLY * time;
    return waits ? loop->estimate.cycles : NAN;
}

// Huge pages are timed after small ones, not in turns with them, so a change of phase can pass for
// a gain. The simulated misses must be able to explain it.
static bool misses_explain(const struct modelled_loop *loop, const struct evidence *evidence,
                           double ratio)
{
    const struct loop_behaviour *seen = loop_behaviours_find(&evidence->behaviours, loop->hot->id);
    if (!seen)
        return true;
    double most = seen->rates[RATE_TLB1_MISSES] * SLOWEST_SECOND_LEVEL +
                  seen->rates[RATE_TLB2_MISSES] * SLOWEST_WALK;
    return !(most < (1 - ratio) * loop->cycles);
}

static bool advise_huge_pages(const struct modelled_loop *loop, struct evidence *evidence,
                              struct advice *advice)
{
    const struct run_variant *variant = measured_variant(&loop->measured, WITH(HUGE));
    const struct run_access_group *group = costliest_group(loop, is_any);
    struct forecast forecast = forecast_of_variant(variant);
    if (!group || !forecast_is_worth_it(forecast) ||
        !misses_explain(loop, evidence, forecast.ratio))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "tlb", forecast, advice);
    advice_explain(advice, finding,
                   "The loop goes over %s of %s in at least %ld pages of 4 KiB, more than the TLB "
                   "can hold translations for.",
                   size_in_words((double)group->span, advice),
                   group_name(loop, evidence, group, "memory", advice), (long)group->pages);
    modelled_loop_quote(loop, variant, advice, finding);
    finding->advice =
        "Allocate it on a 2 MiB boundary and call madvise(MADV_HUGEPAGE) on it before "
        "it is first written; or run with GLIBC_TUNABLES=glibc.malloc.hugetlb=1.";
    return true;
}

static void describe_scatter(const struct modelled_loop *loop, struct evidence *evidence,
                             const struct run_access_group *group, struct advice *advice,
                             struct finding *finding)
{
    const char *how = "in no order that the processor can foresee";
    if (text_equal(group->pattern, RUN_PATTERN_CHASE))
        how = "and each address comes from the load before it, so no two can overlap";
    else if (text_equal(group->pattern, RUN_PATTERN_INDIRECT))
        how = "at addresses that it first has to load";
    else if (!group_is_scattered(group))
        how = "and reads only a few elements at each place";
    advice_explain(advice, finding, "The loop jumps about in %s of %s, %s.",
                   size_in_words((double)group->span, advice),
                   group_name(loop, evidence, group, "memory", advice), how);
}

static bool advise_prefetch(const struct modelled_loop *loop, struct evidence *evidence,
                            const struct run_access_group *group, struct advice *advice)
{
    const struct run_variant *variant = measured_variant(&loop->measured, WITH(PREFETCH));
    struct forecast forecast = forecast_of_variant(variant);
    if (!forecast_is_worth_it(forecast))
        return false;
    struct finding *finding = modelled_loop_advise(loop, evidence, "latency", forecast, advice);
    if (group)
        describe_scatter(loop, evidence, group, advice, finding);
    else
        advice_explain(advice, finding, "The processor does not fetch the loop's data in time.");
    modelled_loop_quote(loop, variant, advice, finding);
    finding->advice = "Prefetch what the loop will need about 24 iterations later, with "
                      "__builtin_prefetch or the like; or visit the data in the order it lies in.";
    return true;
}

// A loop gets one finding, which should not be the lesser of two.
static bool loses_more_to_branches(const struct modelled_loop *loop,
                                   const struct evidence *evidence, double ratio)
{
    struct mispredictions misses = loop_mispredictions(loop, evidence);
    return misses.rate * misses.penalty > (1 - ratio) * loop->cycles;
}

static bool advise_reordering(const struct modelled_loop *loop, struct evidence *evidence,
                              const struct run_access_group *group, struct advice *advice)
{
    double computing = cycles_without_misses(loop, evidence);
    double streaming = loop_streaming_cycles(loop, evidence, MAX(loop->level, 2));
    if (!group || loop->level < 2 || isnan(computing) || isnan(streaming))
        return false;
    double ratio = fmax(computing, streaming) / loop->cycles;
    struct forecast forecast = { BASIS_MODELLED, ratio, ratio, ratio * REORDERING_ERROR };
    bool is_chase = walks_list(loop, group);
    // Nodes can be moved into the order of their visits; the order of lookups may be anything.
    if (!is_chase)
        forecast = (struct forecast){ BASIS_BOUND, ratio, ratio, .worst = 1 };
    if (!forecast_is_worth_it(forecast) || loses_more_to_branches(loop, evidence, ratio))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "latency", forecast, advice);
    describe_scatter(loop, evidence, group, advice, finding);
    advice_explain(advice, finding,
                   "An iteration takes %.1f cycles (measured); with the same bytes in order, it "
                   "would take %.1f (modelled).",
                   loop->cycles, ratio * loop->cycles);
    const struct run_variant *huge = measured_variant(&loop->measured, WITH(HUGE));
    if (forecast_is_worth_it(forecast_of_variant(huge)))
        advice_explain(advice, finding, "With huge pages alone, it takes %.1f (measured).",
                       huge->ratio * loop->cycles);
    finding->advice =
        is_chase ? "Keep the nodes in an array, in the order in which they are visited; or make "
                   "them smaller, or walk several chains at once."
                 : "Prefetch where a later address is known early, or order the work so that "
                   "neighbours come together, or shrink the data until it fits in a cache.";
    return true;
}

// Data that stay in a cache need neither prefetching nor larger pages. A stream that skips lines
// is left out, since its trouble is more likely its order than its passes.
static bool gains_more_by_blocking(const struct modelled_loop *loop,
                                   const struct evidence *evidence)
{
    const struct run_access_group *group = streamed_group(loop);
    if (!group || llabs(group->stride) > MAX((int64_t)group->bytes, LINE_BYTES))
        return false;
    struct forecast blocked = forecast_of_blocking(loop, evidence, group);
    return forecast_is_worth_it(blocked) &&
           blocked.ratio < fmin(measured_ratio(&loop->measured, WITH(HUGE)),
                                measured_ratio(&loop->measured, WITH(PREFETCH)));
}

static bool examine(const struct modelled_loop *loop, struct evidence *evidence,
                    struct advice *advice)
{
    const struct run_access_group *group = unforeseen_group(loop);
    if (!group &&
        (loop->measured.groups.count >= MANY_STREAMS || gains_more_by_blocking(loop, evidence)))
        return false;
    // Lines that fit in a cache but are spread thinly over their pages wait for the TLB instead.
    bool is_sparse = group && group->footprint != RUN_UNKNOWN && loop->level != LEVEL_MEMORY &&
                     group->footprint * 4 < group->span;
    // A gain that was measured comes before one that can only be bounded.
    return ((is_sparse || !has_one_path(loop)) && advise_huge_pages(loop, evidence, advice)) ||
           advise_prefetch(loop, evidence, group, advice) ||
           advise_reordering(loop, evidence, group, advice) ||
           advise_huge_pages(loop, evidence, advice);
}

void advise_latency(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}
