// `streams`, `reuse` and `bandwidth`: a loop walks through its data in order, and waits for it.
#include <math.h>

#include "analyze/advice/streaming.h"

static void describe_rate(const struct modelled_loop *loop, struct advice *advice,
                          struct finding *finding)
{
    advice_explain(advice, finding, "It takes in %.1f GB/s from %s (measured).",
                   loop_traffic(loop) / loop->measured.experiment->ns, level_name(loop->level));
}

static bool advise_streams(const struct modelled_loop *loop, struct evidence *evidence,
                           struct advice *advice)
{
    double at_roof = loop_streaming_cycles(loop, evidence, loop->level);
    struct forecast forecast = forecast_with_data_in(loop, at_roof);
    if (loop->measured.groups.count < MANY_STREAMS || isnan(at_roof) ||
        !forecast_is_worth_it(forecast))
        return false;
    struct finding *finding = modelled_loop_advise(loop, evidence, "streams", forecast, advice);
    advice_explain(advice, finding,
                   "The loop walks through %zu places in memory at once, more than the processor "
                   "fetches ahead for.",
                   loop->measured.groups.count);
    describe_rate(loop, advice, finding);
    advice_explain(advice, finding, "A loop with few streams gets %.1f GB/s here (measured).",
                   loop_traffic(loop) / loop->measured.experiment->ns * loop->cycles / at_roof);
    const struct run_variant *prefetched = measured_variant(&loop->measured, WITH(PREFETCH));
    if (forecast_is_worth_it(forecast_of_variant(prefetched)))
        modelled_loop_quote(loop, prefetched, advice, finding);
    finding->advice = "Split the loop into several that each use a few of the arrays, or "
                      "interleave the arrays that are always used together.";
    return true;
}

static bool advise_reuse(const struct modelled_loop *loop, struct evidence *evidence,
                         const struct run_access_group *group, struct advice *advice)
{
    struct forecast forecast = forecast_of_blocking(loop, evidence, group);
    if (!forecast_is_worth_it(forecast))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "reuse", forecast, advice);
    advice_explain(advice, finding,
                   "The loop goes over the same %s of %s at least %.0f times, and has to fetch it "
                   "again each time.",
                   size_in_words(access_group_size(group), advice),
                   group_name(loop, evidence, group, "data", advice), count_passes(loop, group));
    describe_rate(loop, advice, finding);
    modelled_loop_quote(loop, measured_variant(&loop->measured, WITH(DL1)), advice, finding);
    finding->advice = arena_printf(
        &advice->arena,
        "Do several passes on one block of about %s before going on to the next, or fuse the loops "
        "that use this data. That needs each block's result to depend on little outside it.",
        size_in_words(profile_level_size(&evidence->machine, BLOCK_LEVEL) / 2, advice));
    return true;
}

static void note_full_speed(const struct modelled_loop *loop, struct evidence *evidence)
{
    const struct place *place = &loop->hot->hot_spot.place;
    AUTO_FREE char *where = place->line ? xasprintf(" on line %u", place->line) : xstrdup("");
    strset_printf(evidence->notes,
                  "The loop in %s%s streams from %s as fast as this machine can (measured). Only "
                  "moving fewer bytes would make it faster.",
                  place_function_name(evidence->run, place), where, level_name(loop->level));
}

static bool advise_fewer_bytes(const struct modelled_loop *loop, struct evidence *evidence,
                               const struct run_access_group *group, struct advice *advice)
{
    double at_roof = loop_streaming_cycles(loop, evidence, loop->level);
    double ratio = forecast_with_data_in(loop, at_roof).ratio;
    struct forecast forecast = { BASIS_BOUND, ratio, ratio, .worst = 1 };
    if (isnan(at_roof))
        return false;
    if (!forecast_is_worth_it(forecast)) {
        if (loop->hot->hot_spot.time >= LEAST_SHARE * evidence->time)
            note_full_speed(loop, evidence);
        return true;
    }
    struct finding *finding = modelled_loop_advise(loop, evidence, "bandwidth", forecast, advice);
    advice_explain(advice, finding, "The loop waits for %s to arrive.",
                   group_name(loop, evidence, group, "its data", advice));
    describe_rate(loop, advice, finding);
    advice_explain(advice, finding, "That is %.0f%% of what this machine can do (measured).",
                   100 * at_roof / loop->cycles);
    finding->advice = "Move fewer bytes: use narrower types, or fuse this loop with the one that "
                      "makes or uses its data. Wider vectors keep more loads in flight.";
    return true;
}

static bool examine(const struct modelled_loop *loop, struct evidence *evidence,
                    struct advice *advice)
{
    const struct run_access_group *group = streamed_group(loop);
    if (!group)
        return false;
    return advise_streams(loop, evidence, advice) || advise_reuse(loop, evidence, group, advice) ||
           advise_fewer_bytes(loop, evidence, group, advice);
}

void advise_bandwidth(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}
