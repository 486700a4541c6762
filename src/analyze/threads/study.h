// How a run's threads and ranks worked together: who waited for whom, where, and at what cost.
//
// Times are seconds, summed over the run's files, as `elapsed` is. A `saving` is the elapsed time
// that would go if that wait did, at best. Every list is sorted, the costliest first.
#pragma once

#include "analyze/place.h"
#include "analyze/threads/activity.h"
#include "analyze/threads/slices.h"

// Work that differs by less than this is even.
#define NOTABLE_IMBALANCE 0.1

struct thread_account {
    double lifetime; // NAN if collection was paused for some of the run
    double states[STATE_COUNT];
    double roles[ROLE_COUNT];
    double spin_time;
    int64_t samples;
    uint32_t start;     // the function that it was started with, or 0
    uint32_t hot_stack; // the user's frame that it worked at most, or 0
    double hot_time;
    bool is_in_team;
    bool is_in_openmp;
    int64_t migrations; // changes of CPU between one sample and the next
    int64_t last_cpu;   // plus one
    uint64_t cpu_mask;  // that it was sampled on, modulo 64
};

struct portion {
    uint32_t id;
    double time;
};

VEC_TYPE(portion_vec, struct portion);

// A lock, or all the nameless ones that were first waited for at one place.
struct contended_lock {
    const char *name; // NULL if unknown
    const char *call;
    uint32_t count; // of different addresses; 0 if none was seen
    double time;    // that threads waited for it
    double elapsed; // during which some thread did
    double saving;
    struct portion_vec waiters; // threads
    struct portion_vec sites;   // the user's frames; frame 0 if there is none
};

// An OpenMP region, or threads that were started with one function and ran side by side.
struct team {
    bool is_openmp;
    uint32_t frame; // that opened the region, or where the busiest thread called most of its work
    uint32_t body;  // the function that gcc made of the region, or 0
    uint32_t process;
    uint32_t size;
    double elapsed;
    double work;
    double most_work; // of one thread
    double least_work;
    double queue_time; // the most that one of its threads waited for a CPU
    double imbalance;  // the saving if all had the same work
    double overhead;   // in a region: when none of them worked
};

// Time at one of the user's frames, in one library function.
struct call_site {
    uint32_t frame;
    uint32_t process;
    const char *call;
    double time;
    // For MPI: the rank, as a recording, that computed most meanwhile, and for what share of it.
    uint32_t late_rank;
    double late_share;
};

VEC_TYPE(call_site_vec, struct call_site);

// One for each recording.
struct rank_account {
    double roles[ROLE_COUNT];
};

struct thread_study {
    const struct run *run;
    struct activity *activities;    // by context
    struct thread_account *threads; // by id
    struct rank_account *ranks;     // by recording
    double elapsed;
    double roles[ROLE_COUNT];
    unsigned cpus;  // that one recording could use; 0 if unknown
    unsigned width; // the most threads of one recording that wanted a CPU at once
    bool is_job;    // the files are ranks

    double serial_time;   // one thread did all the work, outside OpenMP regions
    double *serial_times; // the same, by context
    double *stall_times;  // by context: waits for input or output while no thread worked
    VEC(struct contended_lock) locks;
    VEC(struct team) teams;
    struct call_site_vec mpi_calls;
};

// Borrows the run. Deinitialise the study even after an error.
MUST_CHECK struct error *thread_study_init(struct thread_study *study, const struct run *run);
void thread_study_deinit(struct thread_study *study);

// In the user's code. For an OpenMP region, it is the directive.
struct place team_place(const struct run *run, const struct team *team);

// The time for which a thread was on a CPU.
double thread_cpu_time(const struct thread_account *thread);

// The time that threads must take, however they wait for each other.
double thread_study_least_elapsed(const struct thread_study *study);

// The rank, as a recording, that was clearly computing while the call waited; or 0.
uint32_t call_site_late_rank(const struct call_site *site);
