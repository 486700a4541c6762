#include "snapshot/phases.h"

#define PATCH_BYTES 64
#define MOST_PATCHES 65536
#define LEAST_SAMPLES 8

void phases_deinit(struct phases *phases)
{
    patch_times_deinit(&phases->times);
}

static struct patch patch_of(pid_t pid, uint64_t address)
{
    return (struct patch){ (uint64_t)pid, address / PATCH_BYTES };
}

void phases_add(struct phases *phases, struct recent_sample sample)
{
    phases->recent[phases->sample_count++ % RECENT_SAMPLES] = sample;
    if (phases->times.count == MOST_PATCHES) {
        patch_times_deinit(&phases->times);
        phases->total_time = 0;
    }
    *patch_times_get(&phases->times, patch_of(sample.pid, sample.address), NULL) += sample.cpu_time;
    phases->total_time += sample.cpu_time;
}

bool phases_are_near(const struct u64_vec *addresses, uint64_t address)
{
    vec_foreach (known, addresses) {
        if (*known / PATCH_BYTES == address / PATCH_BYTES)
            return true;
    }
    return false;
}

bool phases_cover(const struct snapshot_list *snapshots, pid_t pid, uint64_t address)
{
    vec_foreach (snapshot, snapshots) {
        if ((*snapshot)->origin == pid && phases_are_near(&(*snapshot)->recent, address))
            return true;
    }
    return false;
}

static uint64_t time_near(const struct phases *phases, pid_t pid, const struct u64_vec *addresses)
{
    AUTO(patch_times_deinit) struct patch_times seen = { 0 };
    uint64_t total = 0;
    vec_foreach (address, addresses) {
        bool is_new;
        patch_times_get(&seen, patch_of(pid, *address), &is_new);
        const uint64_t *time = patch_times_find(&phases->times, patch_of(pid, *address));
        if (is_new && time)
            total += *time;
    }
    return total;
}

uint64_t phases_worth(const struct phases *phases, const struct snapshot *snapshot)
{
    return time_near(phases, snapshot->origin, &snapshot->recent);
}

MAP_TYPE(pid_counts, pid_t, size_t);

static pid_t busiest_in_new_code(const struct phases *phases, const struct snapshot_list *snapshots,
                                 uint64_t since)
{
    AUTO(pid_counts_deinit) struct pid_counts counts = { 0 };
    pid_t busiest = 0;
    size_t most = 0;
    array_foreach (sample, phases->recent) {
        if (sample->time <= since || phases_cover(snapshots, sample->pid, sample->address))
            continue;
        size_t count = ++*pid_counts_get(&counts, sample->pid, NULL);
        if (count > most) {
            most = count;
            busiest = sample->pid;
        }
    }
    return most >= LEAST_SAMPLES ? busiest : 0;
}

bool phases_current(const struct phases *phases, const struct snapshot_list *snapshots,
                    uint64_t since, struct phase *phase)
{
    *phase = (struct phase){ .pid = busiest_in_new_code(phases, snapshots, since) };
    if (!phase->pid)
        return false;
    AUTO_VEC struct u64_vec fresh = { 0 };
    array_foreach (sample, phases->recent) {
        if (sample->time <= since || sample->pid != phase->pid)
            continue;
        vec_push(&phase->addresses, sample->address);
        if (!phases_cover(snapshots, sample->pid, sample->address))
            vec_push(&fresh, sample->address);
    }
    phase->new_share = (double)fresh.count / (double)phase->addresses.count;
    phase->new_time = time_near(phases, phase->pid, &fresh);
    return true;
}
