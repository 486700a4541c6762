// What perf.data says about its recording as a whole: its events, its machine and its binaries.
// A file has this before and after the records; a pipe has it in records of its own.
// A zeroed header is empty and ready to use.
#pragma once

#include "base/map.h"
#include "base/strset.h"
#include "record/perf/record.h"

struct recorded_event {
    struct perf_event_attr attr;
    const char *name;            // as the user spelt it for perf, or NULL
    struct sample_event sampled; // for the importer to fill in
};

MAP_TYPE(build_id_map, const char *, const char *);

// What is not stated is NULL or 0.
struct perf_header {
    VEC(struct recorded_event *) events;
    struct id_map position_by_id;
    struct build_id_map build_ids; // by a path in `strings`
    const char *kernel;
    const char *architecture;
    const char *processor;
    const char *command; // perf's own
    uint32_t cpus;
    struct strset strings;
    struct arena arena;
};

void perf_header_deinit(struct perf_header *header);

// Adds an event, given its attributes and the 8-byte ids of its counters. False if that is too
// many.
bool perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids);

// These take what they can from their bytes. A feature of no use here is ignored.
void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor bytes);
void perf_header_add_build_ids(struct perf_header *header, struct cursor records);
void perf_header_update_event(struct perf_header *header, struct cursor body);

// The event that has a counter with this id, or NULL.
struct recorded_event *perf_header_event(const struct perf_header *header, uint64_t id);

// The event that wrote a record, which is whole and one of the kernel's; or NULL.
struct recorded_event *perf_header_event_of(const struct perf_header *header, struct cursor record);

// In hexadecimal, or NULL.
const char *perf_header_build_id(const struct perf_header *header, const char *path);
