// `streams`, `reuse` and `bandwidth`: a loop walks through its data in order, and waits for it.
#include <math.h>

#include "analyze/advice/loop_data.h"

// Data that is fetched this many times over is worth keeping.
#define MANY_PASSES 4

// A block of data is sized to stay in this cache.
#define BLOCK_LEVEL 2

static bool is_in_order(const struct run_access_group *group)
{
    return group->stride != RUN_UNKNOWN;
}

static bool is_out_of_order(const struct run_access_group *group)
{
    return !is_in_order(group);
}

// The forecast for a loop whose data arrive in `cycles`, and whose own work stays.
static struct forecast forecast_with_data_in(const struct modelled_loop *loop, double cycles)
{
    const struct run_variant *in_l1 = measured_variant(&loop->measured, "DL1");
    struct forecast forecast = forecast_of_variant(in_l1);
    double arrival = cycles / loop->cycles;
    forecast.worst = fmin(in_l1->ratio + arrival, 1);
    if (arrival > forecast.ratio) {
        forecast.basis = "modelled";
        forecast.ratio = arrival;
        forecast.best = fmax(forecast.best, 0.8 * arrival);
    }
    return forecast;
}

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
    const struct run_variant *prefetched = measured_variant(&loop->measured, "PREFETCH");
    if (forecast_is_worth_it(forecast_of_variant(prefetched)))
        modelled_loop_quote(loop, prefetched, advice, finding);
    finding->advice = "Split the loop into several that each use a few of the arrays, or "
                      "interleave the arrays that are always used together.";
    return true;
}

// At least how many times over the loop fetches a group's data in the whole run.
static double count_passes(const struct modelled_loop *loop, const struct run_access_group *group)
{
    double iterations = loop->hot->suspect.time * 1e9 / loop->measured.experiment->ns;
    int64_t size = group->footprint != RUN_UNKNOWN ? group->footprint : group->mapping;
    return size > 0 ? iterations * access_group_traffic(group) / (double)size : NAN;
}

// One pass must still come from afar. At best all share it, and at worst two. Only the algorithm
// says how many can, so the estimate lies midway, as a ratio.
static struct forecast share_fetches(struct forecast cached, double passes)
{
    double by_all = cached.ratio + (1 - cached.ratio) / passes;
    double by_two = (1 + cached.ratio) / 2;
    return (struct forecast){ "modelled", sqrt(by_all * by_two), cached.best,
                              (1 + cached.worst) / 2 };
}

static bool advise_reuse(const struct modelled_loop *loop, struct evidence *evidence,
                         const struct run_access_group *group, struct advice *advice)
{
    double passes = count_passes(loop, group);
    double from_block = loop_streaming_cycles(loop, evidence, BLOCK_LEVEL);
    struct forecast forecast = forecast_with_data_in(loop, from_block);
    forecast = share_fetches(forecast, passes);
    if (!(passes >= MANY_PASSES) || isnan(from_block) || !forecast_is_worth_it(forecast))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "reuse", forecast, advice);
    advice_explain(advice, finding,
                   "The loop goes over the same %s of %s at least %.0f times, and has to fetch it "
                   "again each time.",
                   size_in_words(access_group_size(group), advice),
                   group_name(loop, evidence, group, "data", advice), passes);
    describe_rate(loop, advice, finding);
    modelled_loop_quote(loop, measured_variant(&loop->measured, "DL1"), advice, finding);
    finding->advice = arena_printf(
        &advice->arena,
        "Do several passes on one block of about %s before going on to the next, or fuse the loops "
        "that use this data. That needs each block's result to depend on little outside it.",
        size_in_words(profile_level_size(&evidence->machine, BLOCK_LEVEL) / 2, advice));
    return true;
}

static bool advise_fewer_bytes(const struct modelled_loop *loop, struct evidence *evidence,
                               const struct run_access_group *group, struct advice *advice)
{
    double at_roof = loop_streaming_cycles(loop, evidence, loop->level);
    double ratio = forecast_with_data_in(loop, at_roof).ratio;
    struct forecast forecast = { "bound", ratio, ratio, .worst = 1 };
    if (isnan(at_roof))
        return false;
    if (!forecast_is_worth_it(forecast)) {
        if (loop->hot->suspect.time >= LEAST_SHARE * evidence->time)
            strset_printf(
                evidence->notes,
                "The loop in %s streams from %s as fast as this machine can (measured). Only "
                "moving fewer bytes would make it faster.",
                place_function_name(evidence->run, &loop->hot->suspect.place),
                level_name(loop->level));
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
    const struct run_access_group *group = costliest_group(loop, is_in_order);
    const struct run_access_group *scattered = costliest_group(loop, is_out_of_order);
    if (!group || !loop->path || !loop->waits_for_memory || loop->level <= BLOCK_LEVEL ||
        isnan(measured_ratio(&loop->measured, "DL1")) ||
        (scattered && access_group_size(scattered) > access_group_size(group)))
        return false;
    return advise_streams(loop, evidence, advice) || advise_reuse(loop, evidence, group, advice) ||
           advise_fewer_bytes(loop, evidence, group, advice);
}

void advise_bandwidth(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}
