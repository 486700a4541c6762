#include "analyze/threads/timeline.h"

#include "analyze/threads/activity.h"

#define SHORTEST_SLICE 1e-3

struct timeline_builder {
    struct timeline *timeline;
    const struct activity *activities;
};

static void add_time(void *context, const struct run_sample *sample, size_t slice, double seconds)
{
    const struct timeline_builder *timeline_builder = context;
    uint32_t thread =
        timeline_builder->timeline->slices.run->contexts.items[sample->context].thread;
    enum thread_state state = timeline_builder->activities[sample->context].state;
    timeline_cell(timeline_builder->timeline, thread, slice)[state] += (float)seconds;
}

struct error *timeline_init(struct timeline *timeline, const struct run *run, size_t most_slices)
{
    timeline->slices = slices_of(run, most_slices, SHORTEST_SLICE);
    timeline->cells = new_array(float, run->threads.count * timeline->slices.count * STATE_COUNT);
    AUTO_FREE struct activity *activities = activities_of(run);
    return slices_scan(&timeline->slices, add_time,
                       &(struct timeline_builder){ timeline, activities });
}

void timeline_deinit(struct timeline *timeline)
{
    free(take(&timeline->cells));
}

enum thread_state timeline_main_state(const struct timeline *timeline, uint32_t thread,
                                      size_t slice)
{
    const float *times = timeline_cell(timeline, thread, slice);
    enum thread_state main = 0;
    for (enum thread_state state = 0; state < STATE_COUNT; state++) {
        if (times[state] > times[main])
            main = state;
    }
    return times[main] > 0 ? main : STATE_COUNT;
}
