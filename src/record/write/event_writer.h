// Writes what events add to a run file: a metric for each, and its samples' counts and accesses.
// For the recorder's thread. Zero it, and set `writer`, which is borrowed.
#pragma once

#include "base/map.h"
#include "record/feed.h"
#include "run/writer.h"

MAP_TYPE(event_metric_map, const struct sample_event *, uint32_t);

struct event_writer {
    struct run_writer *writer;
    struct event_metric_map metrics;
};

void event_writer_deinit(struct event_writer *events);

// `event` is the one that samples point to, and `now` is what is known of it now.
void event_writer_describe(struct event_writer *events, const struct sample_event *event,
                           const struct sample_event *now);

// Amends a row that was filled in as for the timer.
void event_writer_amend(struct event_writer *events, const struct raw_sample *sample,
                        struct run_sample *row);
