// `stride`, `conflict`, `misaligned` and `aliasing`: a loop would be faster if the same accesses
// fell on other addresses.
#include <inttypes.h>

#include "analyze/advice/remedies.h"
#include "analyze/loops/hazards.h"
#include "base/text.h"

// Of a group's accesses.
#define MANY 0.1
#define MOST 0.5

// Addresses that are a multiple of this apart fall in at most four sets of L1.
#define ROUND_STRIDE 1024

#define UNTIMED_ERROR 1.5

// A floating-point addition takes 2 to 4 cycles on every current processor.
#define ADDITION_CYCLES 3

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

// One that is consecutive now, and would step over lines if the loops were swapped.
static bool would_take_the_stride(const struct run_access_group *group)
{
    return group->stride && group->stride != RUN_UNKNOWN && !steps_over_lines(group) &&
           group->outer_step != RUN_UNKNOWN && llabs(group->outer_step) >= LINE_BYTES;
}

// One that is updated in order now, and at which the swapped loop would stand still.
static bool would_be_a_sum(const struct run_access_group *group)
{
    return group->loads && group->stores && group->stride && !group->outer_step;
}

static bool is_column(const struct run_access_group *group)
{
    return has_near_outer_step(group) ||
           (steps_over_lines(group) && llabs(group->stride) > LARGEST_RECORD);
}

// Why the loops should not be swapped, as a sentence; NULL if they should.
static const char *bar_to_swapping(const struct hot_code *code,
                                   const struct run_access_group *group)
{
    const struct run_hazard *hazard = loop_hazard(code->facts->run, code->loop, RUN_HAZARD_SWAP);
    if (hazard && hazard->is_seen)
        return "Do not swap the loops: that was seen to make a value be read before it is written.";
    if (!has_near_outer_step(group))
        return "Or reorder the nest, so that this array's last index is that of the inner loop.";
    if (costliest_group(code, would_take_the_stride))
        return "Or work in square tiles of about 32 elements a side. Swapping the loops would only "
               "move the stride to another array.";
    if (!hazard && !group->stores && stores_to(code, words_of_data(code, group->address, NULL)))
        return "Swapping the loops may be wrong, since they also write that array.";
    return NULL;
}

static const char *advise_swap(const struct hot_code *code)
{
    const struct run *run = code->facts->run;
    struct place outer = place_of_loop(run, run->loops.items[code->loop].parent);
    bool is_named = outer.line && outer.line != code->place.line;
    return words(code->facts,
                 "Swap this loop with the one %s%s, so that the inner loop walks along a %s. A "
                 "statement between the two gets a loop of its own, and a running sum becomes an "
                 "array of sums. %s",
                 is_named ? "on " : "around it", is_named ? words_of_line(code, outer) : "",
                 code->compiler.is_fortran ? "column" : "row",
                 loop_hazard(run, code->loop, RUN_HAZARD_SWAP)
                     ? "For the addresses that were seen, the swap keeps the result."
                     : "Check that no iteration needs a result of one that would then come later.");
}

// The variant was timed without the new sum's chain, which also rules out vectors.
static struct proposal *propose_summing_swap(struct proposals *proposals,
                                             const struct hot_code *code, struct forecast forecast)
{
    double chain = ADDITION_CYCLES / code->cycles;
    if (chain > forecast.ratio)
        forecast = forecast_about(BASIS_MODELLED, chain, UNTIMED_ERROR);
    return propose(proposals, code, "stride", ODDS_SURE, forecast);
}

// Once the loops are swapped, a sum is no longer carried by the inner one.
void swap_loops(const struct hot_code *code, struct proposals *proposals)
{
    const struct run_access_group *group =
        costliest_group(code, has_near_outer_step) ?: costliest_group(code, is_column);
    if (!group || !code->facts->run->loops.items[code->loop].is_innermost || walks_list(code))
        return;
    const char *bar = bar_to_swapping(code, group);
    const struct run_variant *variant =
        bar ? NULL : measured_variant(&code->measured, WITH(UNIT) | WITH(NO_RECUR));
    variant = variant ?: measured_variant(&code->measured, WITH(UNIT)) ?: measured_variant(&code->measured, WITH(PACKED));
    struct forecast forecast = forecast_of_variant(variant);
    if (!forecast.basis && steps_over_lines(group))
        forecast =
            forecast_about(BASIS_MODELLED, 1 - code->diagnosis.parts[WHY_MEMORY], UNTIMED_ERROR);
    bool gains_a_sum =
        !bar && code->path && code->path->mix.flops && costliest_group(code, would_be_a_sum);
    struct proposal *proposal =
        gains_a_sum ? propose_summing_swap(proposals, code, forecast)
                    : propose_consecutive(proposals, code, "stride", forecast, !bar);
    if (!proposal)
        return;
    const char *array = words_of_data(code, group->address, "the array");
    say(proposal,
        "On %s, each iteration moves %" PRId64
        " bytes on in %s, and uses only %u bytes. The rest of "
        "each 64-byte cache line is fetched for nothing.",
        words_of_line(code, hot_code_place_at(code, group->address)), group->stride, array,
        group->bytes);
    if (variant)
        say_variant(proposal, code, variant);
    proposal->advice =
        bar ? words(code->facts, "Store %s transposed, or keep a transposed copy for this loop. %s",
                    array, bar)
            : advise_swap(code);
}

// How many lines L1 can hold of addresses that are all `stride` apart; NAN if it is not described.
static double room_at_stride(const struct run *run, int64_t stride)
{
    run_foreach (cache, &run->caches) {
        if (!text_equal(cache->level, "L1") || !cache->ways || !cache->line)
            continue;
        int64_t power_of_two = MAX(llabs(stride) & -llabs(stride), (int64_t)cache->line);
        return (double)(MAX(cache->size / cache->ways / power_of_two, 1) * cache->ways);
    }
    return NAN;
}

// Whether the lines that the loop comes back to would fit in L1, but not in the sets that they get.
static bool crowds_its_sets(const struct hot_code *code, const struct run_access_group *group)
{
    double lines = has_near_outer_step(group) && llabs(group->outer_step) < LINE_BYTES
                       ? code->trips
                       : access_group_size(group) / LINE_BYTES;
    // Each copy of an unrolled loop's access may have sets of its own.
    double copies =
        fmin(MAX(group->loads, group->stores), (double)llabs(group->stride) / LINE_BYTES);
    return lines > copies * room_at_stride(code->facts->run, group->stride) &&
           lines * LINE_BYTES <= profile_level_size(&code->facts->evidence->machine, 1);
}

static bool has_round_stride(const struct run_access_group *group)
{
    return steps_over_lines(group) && group->stride % ROUND_STRIDE == 0;
}

// Where a loop over rows was unrolled whole, only the simulator shows the conflict.
static struct forecast forecast_simulated_conflict(const struct hot_code *code)
{
    double share =
        code->seen ? code->seen->rates[RATE_CONFLICT] / code->seen->rates[RATE_L1_MISSES] : NAN;
    double in_l1 = forecast_of_variant(measured_variant(&code->measured, WITH(DL1))).ratio;
    double ratio = share > MOST ? in_l1 + (1 - in_l1) * (1 - share) : NAN;
    return (struct forecast){ BASIS_SIMULATED, ratio, in_l1, (1 + ratio) / 2 };
}

void pad_rows(const struct hot_code *code, struct proposals *proposals)
{
    const struct run_access_group *group = costliest_group(code, steps_over_lines);
    const struct run_variant *variant =
        group && crowds_its_sets(code, group) ? group_in_l1(code, group) : NULL;
    struct forecast forecast = forecast_of_variant(variant);
    if (!variant && (group = costliest_group(code, has_round_stride)))
        forecast = forecast_simulated_conflict(code);
    struct proposal *proposal = propose(proposals, code, "conflict", ODDS_SURE, forecast);
    if (!proposal)
        return;
    say(proposal,
        "The rows of %s lie %s apart. Addresses so far apart compete for the same few places in "
        "the L1 cache, so they push each other out although the cache has room.",
        words_of_data(code, group->address, "an array"),
        words_of_size(code->facts, (double)llabs(group->stride)));
    say_variant(proposal, code, variant ?: measured_variant(&code->measured, WITH(DL1)));
    proposal->advice = "Make each row 64 bytes longer than it need be, so that its length is no "
                       "multiple of a large power of two.";
}

static bool splits_lines(const struct run_access_group *group)
{
    return group->split >= MANY;
}

void align_data(const struct hot_code *code, struct proposals *proposals)
{
    const struct run_access_group *group = costliest_group(code, splits_lines);
    const struct run_variant *variant =
        group ? measured_variant(&code->measured, WITH(ALIGNED)) : NULL;
    struct proposal *proposal =
        propose(proposals, code, "misaligned", ODDS_LIKELY, forecast_of_variant(variant));
    if (!proposal)
        return;
    say(proposal, "%.0f%% of the accesses to %s straddle two cache lines, and so count twice.",
        100 * group->split, words_of_data(code, group->address, "one array"));
    say_variant(proposal, code, variant);
    proposal->advice = "Allocate the data on a 64-byte boundary, keep its rows and records a "
                       "multiple of the access's size, and start the loop at an aligned element.";
}

static bool is_aliased(const struct run_access_group *group)
{
    return group->aliased >= MOST;
}

// With the data in L1 already, moving the group can gain only by parting it from the stores.
void shift_array(const struct hot_code *code, struct proposals *proposals)
{
    const struct run_access_group *group = costliest_group(code, is_aliased);
    const struct run_variant *variant = group && code->level == 1 ? group_in_l1(code, group) : NULL;
    struct proposal *proposal =
        propose(proposals, code, "aliasing", ODDS_LIKELY, forecast_of_variant(variant));
    if (!proposal)
        return;
    say(proposal,
        "%.0f%% of the loads from %s come just after a store a multiple of 4 KiB away, which the "
        "processor at first takes for the same address.",
        100 * group->aliased, words_of_data(code, group->address, "one array"));
    say_variant(proposal, code, variant);
    proposal->advice = "Shift one of the arrays by a few hundred bytes against the other.";
}
