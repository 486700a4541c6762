#include "present/page/timeline_json.h"

#include <math.h>

#include "present/json.h"

// NULL if the thread was never in the state.
static json_t *json_of_state(const struct timeline *timeline, uint32_t thread,
                             enum thread_state state)
{
    json_t *times = json_array();
    bool has_any = false;
    for (size_t slice = 0; slice < timeline->slices.count; slice++) {
        json_int_t microseconds = llround(1e6 * timeline_cell(timeline, thread, slice)[state]);
        json_array_append_new(times, json_integer(microseconds));
        has_any |= microseconds > 0;
    }
    if (has_any)
        return times;
    json_decref(times);
    return NULL;
}

static json_t *json_of_lane(const struct timeline *timeline, const struct run_thread *thread)
{
    const struct run *run = timeline->slices.run;
    const struct run_process *process = &run->processes.items[thread->process];
    const struct run_recording *recording = &run->recordings.items[process->recording];
    json_t *states = json_object();
    for (enum thread_state state = 0; state < STATE_COUNT; state++) {
        json_t *times = json_of_state(timeline, run_id(&run->threads, thread), state);
        if (times)
            json_object_set_new(states, state_name(state), times);
    }
    AUTO_FREE char *name = xasprintf("%s/%u", thread->name, thread->tid); // as the key has it
    return json_pack("{so so so}", "thread", json_of_text(name), "rank",
                     recording->ranks ? json_integer(recording->rank) : json_null(), "states",
                     states);
}

void timeline_add_json(const struct timeline *timeline, FILE *stream)
{
    const struct run *run = timeline->slices.run;
    json_add_member("slice_seconds", json_of_real(timeline->slices.length), stream);
    json_add_member("slice_count", json_integer((json_int_t)timeline->slices.count), stream);
    json_begin_list("lanes", stream);
    run_foreach (thread, &run->threads)
        json_add_item(run_id(&run->threads, thread) - 1, json_of_lane(timeline, thread), stream);
    json_end_list(stream);
}
