// The perf events that watch a program and its descendants, and the one stream, in order of time,
// that their rings make together.
//
// An event that children inherit can have a ring only if it is bound to a CPU, so each CPU has its
// own: one that samples, and one that counts and gives a thread's CPU time there as it ends.
#pragma once

#include "collect/sample/perf/access.h"
#include "collect/sample/perf/record.h"

struct events;

// The events begin at the next exec of `pid`. The rings are as large as the limit on locked
// memory allows, and the copy of the stack in each sample is sized to suit them.
MUST_CHECK struct error *events_create(pid_t pid, unsigned rate, struct perf_access access,
                                       struct events **result);
void events_destroy(struct events *events);
DEFINE_AUTO_PTR(struct events, events_destroy)

// The nanoseconds between samples.
uint64_t events_period(const struct events *events);

// The size of each CPU's ring, and whether the limit on locked memory made it smaller than needed.
size_t events_ring_size(const struct events *events);
bool events_are_cramped(const struct events *events);

// Waits until a ring is filling up, `other_fd` is readable, or `timeout` nanoseconds have passed.
// Returns whether `other_fd` is readable.
bool events_wait(struct events *events, int other_fd, uint64_t timeout);

// Hands over the records written up to now, oldest first. Each is valid only during its call.
void events_drain(struct events *events,
                  void (*handle)(void *context, const struct perf_record *record), void *context);

// Ends sampling, also of descendants that are still running.
void events_stop(struct events *events);

// All the records that did not fit, including those that no LOST record has told of yet.
// Gives 0 where the kernel does not count them.
uint64_t events_lost(const struct events *events);

// The CPU time of all threads, live and ended.
uint64_t events_cpu_time(const struct events *events);
