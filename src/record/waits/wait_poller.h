// Finds out what threads wait for, under either sampler and without stopping them.
//
// How long a thread was off its CPU is measured: the scheduler counts its time on a CPU and in the
// queue for one, and the rest of its life it was blocked. Where it was blocked is sampled: about a
// hundred times a second /proc is asked for its system call, and its stack is read. The blocked
// time between two such sightings is shared between them. For one thread's use.
#pragma once

#include "base/vec.h"
#include "catalog/maps/spaces.h"
#include "record/feed.h"

struct wait_poller;

// Borrows both. It starts paused.
struct wait_poller *wait_poller_create(struct feed *feed, struct spaces *spaces);
void wait_poller_destroy(struct wait_poller *wait_poller);

// `birth_time` is when the thread was made, or 0 if that was not seen.
void wait_poller_begin_thread(struct wait_poller *wait_poller, pid_t pid, pid_t tid,
                              uint64_t birth_time);

// Call it before posting the thread's end.
void wait_poller_end_thread(struct wait_poller *wait_poller, pid_t tid, uint64_t time);

// Says that a thread was sampled, and so is no longer where it was last seen waiting.
void wait_poller_add_sample(struct wait_poller *wait_poller, const struct raw_sample *sample);

// Call it every few milliseconds. It keeps to about 3% of a CPU, however many threads there are.
void wait_poller_poll(struct wait_poller *wait_poller, uint64_t now);

void wait_poller_set_collecting(struct wait_poller *wait_poller, bool is_on);

struct running_thread {
    pid_t pid;
    pid_t tid;
};

VEC_TYPE(running_thread_vec, struct running_thread);

// Those that the last poll found to have used a CPU since the look before.
const struct running_thread_vec *wait_poller_busy_threads(const struct wait_poller *wait_poller);
