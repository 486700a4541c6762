#include "analyze/advice/streaming.h"

#include <math.h>

// Data that is fetched this many times over is worth keeping.
#define MANY_PASSES 4

static bool is_in_order(const struct run_access_group *group)
{
    return !group_is_scattered(group);
}

const struct run_access_group *streamed_group(const struct modelled_loop *loop)
{
    const struct run_access_group *group = costliest_group(loop, is_in_order);
    const struct run_access_group *scattered = costliest_group(loop, group_is_scattered);
    if (!group || !loop->path || !loop->waits_for_memory || loop->level <= BLOCK_LEVEL ||
        isnan(measured_ratio(&loop->measured, WITH(DL1))))
        return NULL;
    return scattered && access_group_size(scattered) > access_group_size(group) ? NULL : group;
}

struct forecast forecast_with_data_in(const struct modelled_loop *loop, double cycles)
{
    const struct run_variant *in_l1 = measured_variant(&loop->measured, WITH(DL1));
    struct forecast forecast = forecast_of_variant(in_l1);
    double arrival = cycles / loop->cycles;
    forecast.worst = fmin(in_l1->ratio + arrival, 1);
    if (arrival > forecast.ratio) {
        forecast.basis = BASIS_MODELLED;
        forecast.ratio = arrival;
        forecast.best = fmax(forecast.best, 0.8 * arrival);
    }
    return forecast;
}

double count_passes(const struct modelled_loop *loop, const struct run_access_group *group)
{
    double iterations = loop->hot->hot_spot.time * 1e9 / loop->measured.experiment->ns;
    int64_t size = group->footprint != RUN_UNKNOWN ? group->footprint : group->mapping;
    return size > 0 ? iterations * access_group_traffic(group) / (double)size : NAN;
}

// One pass must still come from afar. At best all share it, and at worst two. Only the algorithm
// says how many can, so the estimate lies midway, as a ratio.
static struct forecast share_fetches(struct forecast cached, double passes)
{
    double by_all = cached.ratio + (1 - cached.ratio) / passes;
    double by_two = (1 + cached.ratio) / 2;
    return (struct forecast){ BASIS_MODELLED, sqrt(by_all * by_two), cached.best,
                              (1 + cached.worst) / 2 };
}

struct forecast forecast_of_blocking(const struct modelled_loop *loop,
                                     const struct evidence *evidence,
                                     const struct run_access_group *group)
{
    double passes = count_passes(loop, group);
    double from_block = loop_streaming_cycles(loop, evidence, BLOCK_LEVEL);
    if (!(passes >= MANY_PASSES) || isnan(from_block))
        return (struct forecast){ .ratio = NAN };
    return share_fetches(forecast_with_data_in(loop, from_block), passes);
}
