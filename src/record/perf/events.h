// The perf events that watch some threads and their descendants, or every CPU.
//
// An event that children inherit can write to a ring only if it is bound to a CPU, so each CPU has
// its own: one that samples; one that tracks forks, names and mappings, also during a pause; and,
// for a program that payoff starts, one that gives a thread's CPU time there as it ends. The size
// of a sample's copy of the stack is fixed for each event, so a second may take turns with the
// first.
#pragma once

#include "control/watch.h"
#include "pmu/access.h"
#include "record/perf/stream.h"
#include "record/perf/triggers.h"

#define EVENTS_EVERY_THREAD (-1)

struct events;

struct events_options {
    enum watch_scope scope;
    bool starts_at_once; // a program is sampled from its exec
    unsigned rate;
    struct perf_access access;
    struct triggers *triggers; // borrowed; may be NULL
    bool omits_timer;
};

// Appends the CPUs that are online.
void events_list_cpus(struct u32_vec *cpus);

// Makes the rings, as large as the limit on locked memory allows. The copy of the stack in each
// sample is sized to suit them.
MUST_CHECK struct error *events_create(const struct events_options *options,
                                       struct events **result);
void events_destroy(struct events *events);
DEFINE_AUTO_PTR(struct events, events_destroy)

// Opens the events for a thread, before collection begins. Tracking starts at once, or at a
// program's exec. Gives 0 or an errno value.
int events_add(struct events *events, pid_t tid);

// Turns sampling and counting on or off, in descendants too.
void events_set_collecting(struct events *events, bool is_on);

// Where the rings are too small for both, chooses between a wide copy of the stack in each sample
// and room for many samples, which is the choice at first.
void events_set_wide(struct events *events, bool is_wide);

// The most bytes of stack that a sample can have.
size_t events_widest_copy(const struct events *events);

// Takes the events off every thread.
void events_close(struct events *events);

struct stream *events_stream(struct events *events);

// The nanoseconds between samples.
uint64_t events_period(const struct events *events);

// The size of each CPU's ring, and whether the limit on locked memory made it smaller than needed.
size_t events_ring_size(const struct events *events);
bool events_are_cramped(const struct events *events);

// All the records that did not fit, including those that no LOST record has told of yet.
// Gives 0 where the kernel does not count them.
uint64_t events_lost(const struct events *events);

// The CPU time of all of a program's threads, live and ended, during collection.
uint64_t events_cpu_time(const struct events *events);
