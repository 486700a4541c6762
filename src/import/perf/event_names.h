// Makes the events of a recording into metrics.
#pragma once

#include "import/perf/header.h"

// Fills in `sampled` for each event that has no name there yet. A name is perf's, without the
// modifiers unless they alone tell two events apart. The first clock becomes the timer.
void perf_events_describe(struct perf_header *header);

// Whether the event only carries mappings and the like, and never has samples.
bool perf_event_is_dummy(const struct recorded_event *event);
