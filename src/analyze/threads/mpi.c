// Time in MPI by call and caller, and the rank that kept each call waiting.
#include "analyze/threads/scan.h"

#include <math.h>

// The search takes time for every rank, so it is made for the calls that matter.
#define LEAST_SHARE_TO_BLAME 0.01

// A rank is late if it computes for this share of the time for which a call waits.
#define LATE_SHARE 0.6

struct site_key {
    const char *call;
    uint64_t frame;
};

MAP_TYPE(site_map, struct site_key, struct call_site);

struct mpi_state {
    struct site_map sites;
    struct pair_sums times; // by site and slice
};

static void learn(void *context, UNUSED const struct thread_scan *scan, const struct piece *piece)
{
    struct mpi_state *state = context;
    if (piece->activity->role != ROLE_MPI)
        return;
    const char *call = piece->activity->call;
    uint32_t position = site_map_position(&state->sites, (struct site_key){ call, piece->frame });
    struct call_site *site = &state->sites.items[position].value;
    *site =
        (struct call_site){ piece->frame, piece->process, call, .time = site->time + piece->time };
    pair_sums_add(&state->times, position, piece->slice, piece->time);
}

// For what share of a site's time a rank was computing, or waiting for a CPU to do so.
static double overlap(const struct thread_scan *scan, uint32_t recording, const double *times)
{
    double computing = 0; // of the time in which it last had a CPU
    double shared = 0;
    double all = 0;
    for (size_t slice = 0; slice < scan->slices.count; slice++) {
        const struct moment *moment = scan_moment(scan, recording, slice);
        if (moment->work + moment->mpi > 0)
            computing = moment->work / (moment->work + moment->mpi);
        double busy = moment->work + computing * moment->queued;
        shared += times[slice] * fmin(busy / scan->slices.length, 1);
        all += times[slice];
    }
    return shared / all;
}

static void find_late_rank(const struct mpi_state *state, const struct thread_scan *scan,
                           uint32_t position, struct call_site *site)
{
    AUTO_FREE double *times = new_array(double, scan->slices.count);
    vec_foreach (sum, &state->times) {
        if (sum->key.first == position)
            times[sum->key.second] = sum->value;
    }
    for (uint32_t recording = 1; recording < scan->study->run->recordings.count; recording++) {
        double share = overlap(scan, recording, times);
        if (share > site->late_share) {
            site->late_share = share;
            site->late_rank = recording;
        }
    }
}

uint32_t call_site_late_rank(const struct call_site *site)
{
    return site->late_share >= LATE_SHARE ? site->late_rank : 0;
}

static int by_time(const void *left, const void *right)
{
    const struct call_site *a = left;
    const struct call_site *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(a->frame, b->frame);
}

static void finish(void *context, const struct thread_scan *scan)
{
    struct mpi_state *state = context;
    struct thread_study *study = scan->study;
    for (uint32_t position = 0; position < state->sites.count; position++) {
        struct call_site *site = vec_push(&study->mpi_calls, state->sites.items[position].value);
        if (study->is_job && study->run->recordings.count - 1 > 1 &&
            site->time >= LEAST_SHARE_TO_BLAME * study->roles[ROLE_MPI])
            find_late_rank(state, scan, position, site);
    }
    vec_sort(&study->mpi_calls, by_time);
    site_map_deinit(&state->sites);
    pair_sums_deinit(&state->times);
}

const struct scan_part mpi_scan = { sizeof(struct mpi_state), learn, NULL, finish };
