// A trial in which one loop is hooked, so that its threads can be switched among copies of the loop
// as they run, and the copies timed in short bursts.
#pragma once

#include "measure/variants/copy.h"

// An altered loop, ready to run. It is there twice, so that a burst can warm the caches in one copy
// and be timed in the other.
struct version {
    struct copy warm;
    struct copy timed;
    unsigned conditions; // those of its recipe's changes that are not to the code
};

// What all threads did in the timed part of one burst.
struct reading {
    double ns; // inside the loop; for a batched copy, in all
    double iterations;
    double entries;
    double exits;
    unsigned threads;
};

struct harness {
    const struct subject *subject;
    struct trial *trial;
    struct trial_outcome outcome;
    struct code_space code;
    struct trial_area data;
    struct junction junction;
    size_t workspace_count; // for its threads, and for some that it may start
    size_t lead;            // the thread that has run the loop most
    size_t soloist;         // among the workers, the one that runs it while the others wait
    struct u32_vec workers; // all that have run it
    unsigned cpu_count;
    unsigned together;   // the most that have run it in one burst
    unsigned shortfalls; // of bursts in a row that had to do with fewer
    struct copy current;
    unsigned conditions; // in force
    bool flushes;        // FTZ is in force whatever the version
    struct pressure *pressure;
    uint64_t patience; // how long a burst waits for the loop to be entered
    uint64_t deadline;
    uint64_t opened;
    uint64_t opened_ticks;
};

// The trial runs on from here, and no thread enters the loop before the first burst.
// Errors, here and below, are in words that follow "because".
MUST_CHECK struct error *harness_open(struct harness *harness, const struct snapshot *snapshot,
                                      const struct subject *subject, uint64_t deadline);
void harness_close(struct harness *harness);

// Also readies the memory that the plan needs, which ends the use of the last plan but REF's.
MUST_CHECK struct error *harness_install(struct harness *harness, const struct plan *plan,
                                         enum copy_kind kind, unsigned conditions,
                                         struct version *version);

// Fails if the trial has ended or crashed, or if the loop is not entered in time.
MUST_CHECK struct error *harness_burst(struct harness *harness, const struct version *version,
                                       struct reading *reading);

// Says what became of a trial that can no longer run.
MUST_CHECK struct error *harness_check_outcome(const struct harness *harness);

// Appends each thread's CPU time so far.
void harness_read_cpu_times(const struct harness *harness, struct u64_vec *times);

// Whether some thread may be absent from a version's bursts only for want of a CPU since then.
bool harness_has_latecomer(const struct harness *harness, const struct version *version,
                           const struct u64_vec *earlier_times);

// Finds out from a version's bursts so far which threads run the loop.
void harness_find_workers(struct harness *harness, const struct version *version);

// Runs a copy that logs accesses for a burst, and adds what the lead thread recorded.
MUST_CHECK struct error *harness_take_ring(struct harness *harness, const struct version *version,
                                           struct access_log *access_log);

// Whether the lead thread has met a subnormal number since the harness was opened.
bool harness_saw_subnormals(struct harness *harness);

// Sets the size of the mapping that each group lies in.
void harness_find_mappings(const struct harness *harness, struct access_log *access_log);

// Fails if none of the groups' memory could be given huge pages that it lacked.
MUST_CHECK struct error *harness_make_huge(struct harness *harness,
                                           const struct access_log *access_log);

// For the files of this module.

struct workspace *harness_workspace(const struct harness *harness, size_t thread);

// Of the ring that the lead thread fills, from the start of the data. The others share the next.
size_t harness_ring_offset(const struct harness *harness);
#define RING_BYTES (RING_RECORDS * sizeof(uint64_t))
