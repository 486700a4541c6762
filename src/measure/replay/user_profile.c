#include "measure/replay/user_profile.h"

#include "base/clock.h"
#include "run/states.h"

#define EARLIEST_NEARBY (-100 * (int64_t)NS_PER_MS)
#define SOON (200 * (int64_t)NS_PER_MS)
#define SHORTEST_FUTURE (80 * (int64_t)NS_PER_MS)
#define LATEST_NEARBY (10 * (int64_t)NS_PER_S)

static bool is_user_time(const struct run *run, uint32_t context, uint32_t metric)
{
    const char *state = run->states.items[run->contexts.items[context].state].name;
    return metric == run_find_metric(run, "time") && state_named(state) == STATE_USER;
}

static void add_totals(struct user_profile *profile)
{
    const struct run *run = profile->run;
    AUTO(id_map_deinit) struct id_map touches = { 0 }; // by frame and datum
    run_foreach (total, &run->totals) {
        if (!is_user_time(run, total->context, total->metric))
            continue;
        const struct run_context *context = &run->contexts.items[total->context];
        uint32_t frame = run->stacks.items[context->stack].frame;
        struct profile_cost *costs[] = { &profile->frames[frame],
                                         &profile->functions[run->frames.items[frame].function] };
        array_foreach (cost, costs) {
            (*cost)->time += total->amount;
            (*cost)->samples += total->samples;
        }
        profile->time += total->amount;
        const struct run_frame *row = &run->frames.items[frame];
        *sampled_frame_map_get(&profile->by_address,
                               (struct instruction_key){ row->function, row->address }, NULL) =
            frame;
        if (!context->datum)
            continue;
        uint64_t key = (uint64_t)frame << 32;
        uint32_t count = *id_map_get(&touches, key | context->datum, NULL) +=
            (uint32_t)total->samples;
        if (count > *id_map_get(&touches, key | profile->data[frame], NULL))
            profile->data[frame] = context->datum;
    }
}

static const struct run_thread *thread_of(const struct run *run, const struct run_sample *sample)
{
    return &run->threads.items[run->contexts.items[sample->context].thread];
}

static uint32_t frame_of(const struct run *run, const struct run_sample *sample)
{
    return run->stacks.items[run->contexts.items[sample->context].stack].frame;
}

// Gives false unless it is a sample of user time in the snapshot's process.
static bool time_from(const struct run *run, const struct snapshot *snapshot,
                      const struct run_sample *sample, int64_t *time)
{
    *time = sample->microseconds * (int64_t)NS_PER_US - (int64_t)snapshot->time;
    if (*time > 0)
        *time = MAX(*time - (int64_t)snapshot->pause, 0);
    return !sample->is_from_clock && is_user_time(run, sample->context, sample->metric) &&
           run->processes.items[thread_of(run, sample)->process].pid == (uint32_t)snapshot->origin;
}

static struct error *add_if_nearby(void *context, const struct run_sample *sample)
{
    struct user_profile *profile = context;
    const struct run *run = profile->run;
    vec_foreach (phase, &profile->phases) {
        int64_t time;
        if (!time_from(run, phase->snapshot, sample, &time) || time < EARLIEST_NEARBY ||
            time > LATEST_NEARBY)
            continue;
        uint32_t frame = frame_of(run, sample);
        vec_push(&phase->nearby,
                 (struct profile_sample){ time, frame, (pid_t)thread_of(run, sample)->tid });
        phase->is_soon[run->frames.items[frame].function] |= time >= 0 && time < SOON;
    }
    return NULL;
}

// A snapshot from just before the end can give few windows.
static bool has_future(const struct profile_phase *phase)
{
    return phase->nearby.count &&
           phase->nearby.items[phase->nearby.count - 1].time >= SHORTEST_FUTURE;
}

static struct error *add_to_phase(void *context, const struct run_sample *sample)
{
    struct user_profile *profile = context;
    const struct run *run = profile->run;
    uint32_t function = run->frames.items[frame_of(run, sample)].function;
    struct profile_phase *nearest = NULL;
    struct profile_phase *last = NULL;
    int64_t distance = INT64_MAX;
    vec_foreach (phase, &profile->phases) {
        int64_t time;
        if (!time_from(run, phase->snapshot, sample, &time))
            continue;
        if (!last || time >= 0)
            last = phase;
        int64_t own = has_future(phase) ? labs(time) : INT64_MAX - 1;
        if (phase->is_soon[function] && own < distance) {
            nearest = phase;
            distance = own;
        }
    }
    if (last)
        (nearest ?: last)->samples[function]++;
    return NULL;
}

static int compare_samples(const void *a, const void *b)
{
    return COMPARE(((const struct profile_sample *)a)->time,
                   ((const struct profile_sample *)b)->time);
}

struct error *user_profile_init(struct user_profile *profile, const struct run *run,
                                const struct snapshot_list *snapshots)
{
    *profile = (struct user_profile){
        .run = run,
        .functions = new_array(struct profile_cost, run->functions.count),
        .frames = new_array(struct profile_cost, run->frames.count),
        .data = new_array(uint32_t, run->frames.count),
    };
    add_totals(profile);
    if (!snapshots->count)
        return NULL;
    vec_foreach (snapshot, snapshots) {
        vec_push(&profile->phases,
                 (struct profile_phase){ .snapshot = *snapshot,
                                         .samples = new_array(uint32_t, run->functions.count),
                                         .is_soon = new_array(bool, run->functions.count) });
    }
    TRY(run_scan_samples(run, add_if_nearby, profile));
    vec_foreach (phase, &profile->phases)
        vec_sort(&phase->nearby, compare_samples);
    return run_scan_samples(run, add_to_phase, profile);
}

void user_profile_deinit(struct user_profile *profile)
{
    free(profile->functions);
    free(profile->frames);
    free(profile->data);
    sampled_frame_map_deinit(&profile->by_address);
    vec_foreach (phase, &profile->phases) {
        vec_deinit(&phase->nearby);
        free(phase->samples);
        free(phase->is_soon);
    }
    vec_deinit(&profile->phases);
}

double user_profile_share(const struct user_profile *profile, uint32_t function)
{
    if (function >= profile->run->functions.count || !profile->time)
        return 0;
    return (double)profile->functions[function].time / (double)profile->time;
}

uint32_t user_profile_frame(const struct user_profile *profile, uint32_t function, uint64_t address)
{
    const uint32_t *frame =
        sampled_frame_map_find(&profile->by_address, (struct instruction_key){ function, address });
    return frame ? *frame : 0;
}

uint32_t user_profile_samples(const struct user_profile *profile, size_t phase, uint32_t function)
{
    bool is_sampled = function < profile->run->functions.count;
    return is_sampled ? profile->phases.items[phase].samples[function] : 0;
}

double user_profile_part(const struct user_profile *profile, size_t phase, uint32_t function)
{
    uint32_t all = 0;
    for (size_t i = 0; i < profile->phases.count; i++)
        all += user_profile_samples(profile, i, function);
    return all ? (double)user_profile_samples(profile, phase, function) / all : 0;
}
