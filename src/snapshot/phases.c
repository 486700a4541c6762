#include "snapshot/phases.h"

#include "base/clock.h"

#define PATCH_BYTES 64
#define MOST_PATCHES 65536
#define LEAST_SAMPLES 8

// A trial soon comes to what ran within this long of its snapshot.
#define REACH (100 * NS_PER_MS)

// Code is new if the snapshots cover less than this share of what they would, were it the same.
#define LEAST_COVERED 0.4

// Data grow and caches fill, so the same code is copied again when the run has grown by this
// factor.
#define STALE_GROWTH 2.5
#define LEAST_STALE_AGE (300 * NS_PER_MS)

// Another moment of the same code counts this much less than code that no other snapshot has.
#define LIKENESS 4

void phases_deinit(struct phases *phases)
{
    patch_map_deinit(&phases->times);
    vec_foreach (coverage, &phases->coverages)
        patch_map_deinit(&coverage->patches);
    vec_deinit(&phases->coverages);
}

static struct patch patch_of(pid_t pid, uint64_t address)
{
    return (struct patch){ (uint64_t)pid, address / PATCH_BYTES };
}

void phases_add(struct phases *phases, struct recent_sample sample)
{
    struct patch patch = patch_of(sample.pid, sample.address);
    phases->recent[phases->sample_count++ % RECENT_SAMPLES] = sample;
    if (phases->times.count == MOST_PATCHES)
        patch_map_deinit(&phases->times);
    *patch_map_get(&phases->times, patch, NULL) += sample.cpu_time;
    phases->total_time += sample.cpu_time;
    struct coverage *last = phases->coverages.count ? vec_last(&phases->coverages) : NULL;
    if (last && last->pid == sample.pid && phases->total_time < last->total_time + REACH)
        patch_map_get(&last->patches, patch, NULL);
}

static unsigned count_covers(const struct phases *phases, struct patch patch)
{
    unsigned count = 0;
    vec_foreach (coverage, &phases->coverages)
        count += patch_map_find(&coverage->patches, patch) != NULL;
    return count;
}

static uint64_t time_in(const struct phases *phases, struct patch patch)
{
    const uint64_t *time = patch_map_find(&phases->times, patch);
    return time ? *time : 0;
}

MAP_TYPE(pid_counts, pid_t, size_t);

static pid_t find_busiest(const struct phases *phases, uint64_t since, bool is_in_new_code)
{
    AUTO(pid_counts_deinit) struct pid_counts counts = { 0 };
    pid_t busiest = 0;
    size_t most = 0;
    array_foreach (sample, phases->recent) {
        if (sample->time <= since ||
            (is_in_new_code && count_covers(phases, patch_of(sample->pid, sample->address))))
            continue;
        size_t count = ++*pid_counts_get(&counts, sample->pid, NULL);
        if (count > most) {
            most = count;
            busiest = sample->pid;
        }
    }
    return most >= LEAST_SAMPLES ? busiest : 0;
}

static const struct coverage *last_of(const struct phases *phases, pid_t pid)
{
    const struct coverage *last = NULL;
    vec_foreach (coverage, &phases->coverages)
        last = coverage->pid == pid ? coverage : last;
    return last;
}

// In a flat profile, most samples fall where none fell before even though nothing has changed. The
// share of a phase's samples that have company in it tells how many should be covered.
static bool is_new(const struct phases *phases, const struct phase *phase, uint64_t *time)
{
    uint64_t covered = 0;
    uint64_t repeated = 0;
    vec_foreach (entry, &phase->patches) {
        bool is_covered = count_covers(phases, entry->key);
        covered += is_covered ? entry->value : 0;
        repeated += entry->value > 1 ? entry->value : 0;
        *time += is_covered ? 0 : time_in(phases, entry->key);
    }
    return !last_of(phases, phase->pid) || (double)covered < LEAST_COVERED * (double)repeated;
}

bool phases_look(struct phases *phases, uint64_t since, struct phase *phase)
{
    pid_t pid = find_busiest(phases, since, true) ?: find_busiest(phases, since, false);
    *phase = (struct phase){ .pid = pid };
    if (!pid)
        return false;
    array_foreach (sample, phases->recent) {
        if (sample->time > since && sample->pid == pid)
            ++*patch_map_get(&phase->patches, patch_of(pid, sample->address), NULL);
    }
    uint64_t now = phases->total_time;
    uint64_t time = 0;
    bool is_uncovered = is_new(phases, phase, &time);
    if (!is_uncovered || phases->new_pid != pid)
        phases->new_since = now;
    phases->new_pid = is_uncovered ? pid : 0;
    phase->new_time = is_uncovered ? MAX(time, now - phases->new_since) : 0;
    const struct coverage *last = last_of(phases, pid);
    phase->is_stale = last && now >= last->total_time + LEAST_STALE_AGE &&
                      (double)now >= STALE_GROWTH * (double)last->total_time;
    return true;
}

bool phase_holds(const struct phases *phases, const struct phase *phase, uint64_t address)
{
    struct patch patch = patch_of(phase->pid, address);
    return patch_map_find(&phase->patches, patch) &&
           !(phase->new_time && count_covers(phases, patch));
}

void phases_cover(struct phases *phases, struct phase *phase)
{
    vec_push(&phases->coverages,
             (struct coverage){ phase->pid, phases->total_time, phase->patches });
    phase->patches = (struct patch_map){ 0 };
    phases->new_pid = 0;
}

void phases_uncover(struct phases *phases, size_t snapshot)
{
    struct coverage *coverage = &phases->coverages.items[snapshot];
    patch_map_deinit(&coverage->patches);
    memmove(coverage, coverage + 1, (--phases->coverages.count - snapshot) * sizeof *coverage);
}

static uint64_t worth_of(const struct phases *phases, const struct coverage *coverage)
{
    bool is_last = coverage == vec_last(&phases->coverages);
    uint64_t end = is_last ? phases->total_time : coverage[1].total_time;
    uint64_t worth = (end - coverage->total_time) / LIKENESS;
    vec_foreach (entry, &coverage->patches)
        worth += count_covers(phases, entry->key) == 1 ? time_in(phases, entry->key) : 0;
    return worth;
}

size_t phases_least_worthy(const struct phases *phases, size_t count, uint64_t *worth)
{
    size_t least = 0;
    *worth = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        uint64_t own = worth_of(phases, &phases->coverages.items[i]);
        if (own < *worth) {
            *worth = own;
            least = i;
        }
    }
    return least;
}
