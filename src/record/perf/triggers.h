// The events besides the timer on which the perf sampler takes samples. They write to its rings,
// so all have the layout of its own sampling event.
#pragma once

#include "pmu/plan.h"
#include "record/perf/dispatcher.h"

struct triggers;

// Borrows the plan. Events without a period of their own are sampled `rate` times a second in all.
struct triggers *triggers_create(const struct event_plan *plan, unsigned rate);

// Only once the feed is empty: samples point to their events in here.
void triggers_destroy(struct triggers *triggers);
DEFINE_AUTO_PTR(struct triggers, triggers_destroy)

// The fields that samples need, as PERF_SAMPLE_ bits.
uint64_t triggers_fields(const struct triggers *triggers);

struct trigger_site {
    const struct perf_event_attr *model; // gives all but what is counted, and how often
    pid_t tid;
    uint32_t cpu;
    int ring_fd;
    int anchor_fd; // another event for this thread and CPU: see triggers_anchor()
};

// False on failure, with errno set.
bool triggers_open(struct triggers *triggers, const struct trigger_site *site);
void triggers_set_collecting(struct triggers *triggers, bool is_on);

// The id of the anchor that the event with this id was opened with; or `id`, if it is not ours.
uint64_t triggers_anchor(const struct triggers *triggers, uint64_t id);

// Takes the record if it is a sample of one of these events.
bool triggers_take(struct triggers *triggers, struct dispatcher *dispatcher,
                   const struct perf_record *record);

uint64_t triggers_lost(const struct triggers *triggers);

// Gives each event its metric.
void triggers_announce(struct triggers *triggers, struct feed *feed);

// After the last sample: posts how long each event had a counter, and closes them all.
void triggers_finish(struct triggers *triggers, struct feed *feed);
