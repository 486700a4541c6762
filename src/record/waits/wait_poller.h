// Finds out what threads wait for, under either sampler and without stopping them.
//
// How long a thread was off its CPU is measured: the scheduler counts its time on a CPU and in the
// queue for one, and the rest of its life it was blocked. Where it was blocked is sampled: about a
// hundred times a second /proc is asked for its system call, and its stack is read. The blocked
// time between two such sightings is shared between them. For one thread's use.
#pragma once

#include "base/vec.h"
#include "catalog/maps/spaces.h"

struct lookout;

// Borrows both. It starts paused.
struct lookout *lookout_create(struct feed *feed, struct spaces *spaces);
void lookout_destroy(struct lookout *lookout);

// `birth_time` is when the thread was made, or 0 if that was not seen.
void lookout_begin_thread(struct lookout *lookout, pid_t pid, pid_t tid, uint64_t birth_time);

// Call it before posting the thread's end.
void lookout_end_thread(struct lookout *lookout, pid_t tid, uint64_t time);

// Says that a thread was sampled, and so is no longer where it was last seen waiting.
void lookout_add_sample(struct lookout *lookout, const struct raw_sample *sample);

// Call it every few milliseconds. It keeps to about 3% of a CPU, however many threads there are.
void lookout_poll(struct lookout *lookout, uint64_t now);

void lookout_set_collecting(struct lookout *lookout, bool is_on);

struct running_thread {
    pid_t pid;
    pid_t tid;
};

VEC_TYPE(running_thread_vec, struct running_thread);

// Those that the last poll found to have used a CPU since the look before.
const struct running_thread_vec *lookout_busy_threads(const struct lookout *lookout);
