// Puts the kernel's records in order of time.
//
// perf empties one CPU's ring after another, and marks each round. A record may be older than one
// from the round before, but never than one from the round before that.
#pragma once

#include "import/perf/header.h"

struct sorted_record {
    uint64_t time;
    uint64_t arrival;
    struct recorded_event *event;
    const uint8_t *bytes;
    uint16_t size;
    bool is_copy;
};

// The record is valid only during the call.
typedef void sorter_handler(void *context, struct recorded_event *event,
                            const struct perf_record *record);

// Set `handle` and `context`, and zero the rest.
struct sorter {
    sorter_handler *handle;
    void *context;
    VEC(struct sorted_record) waiting;
    uint64_t arrivals;
    uint64_t latest;
    uint64_t latest_of_last_round;
    size_t copied_bytes;
};

// Holds back a record that is known to parse. Unless its bytes are `fleeting`, they are borrowed.
void sorter_add(struct sorter *sorter, struct recorded_event *event, struct cursor record,
                uint64_t time, bool is_fleeting);

void sorter_end_round(struct sorter *sorter);

// Hands over all the rest, and frees the sorter's memory.
void sorter_finish(struct sorter *sorter);
