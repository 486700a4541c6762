// Decides what state a sample's thread was in, and writes the rows for states and for the metric
// of waits. For the recorder's thread. Zero it, and set `writer` and `catalog`, which are borrowed.
#pragma once

#include "base/map.h"
#include "catalog/catalog.h"
#include "record/feed.h"

struct state_writer {
    struct run_writer *writer;
    struct catalog *catalog;
    struct id_map ids;    // by state and system call
    uint32_t wait_metric; // 0 until it is needed
};

void state_writer_deinit(struct state_writer *states);

// The id of a state's row, with no system call.
uint32_t state_writer_plain(struct state_writer *states, enum thread_state state);

uint32_t state_writer_state_of(struct state_writer *states, const struct raw_sample *sample);

// If the sample is a wait, amends a row that was filled in as for the timer.
void state_writer_amend(struct state_writer *states, const struct raw_sample *sample,
                        struct run_sample *row);
