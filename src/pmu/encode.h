// Turns an event, as it was written, into the codes that one kind of core has for it.
#pragma once

#include "pmu/pmus.h"
#include "pmu/spec.h"

// A name that is defined in the settings: a weighted sum such as "r01c7 + 2 * r04c7", or "none".
struct event_alias {
    const char *name;
    const char *text;
    const char *scope;  // shell patterns for processors and core units; NULL for all
    const char *origin; // file and line
};

VEC_TYPE(event_alias_vec, struct event_alias);

struct event_vocabulary {
    struct pmus pmus;
    struct event_alias_vec aliases; // a later one takes the place of an earlier
};

struct event_code {
    struct perf_event_attr attr; // its type, configs and any period
    uint64_t weight;
    const struct pmu *core; // NULL if it does not depend on the kind of core
    bool is_ibs;
    bool is_memory_only; // IBS samples every kind of operation, and the others are to be dropped
};

VEC_TYPE(event_code_vec, struct event_code);

// Appends the terms of the event's sum. `core` is NULL on a machine without counters. If the event
// makes sense but is not to be had there, the error's `errnum` is ENODEV.
MUST_CHECK struct error *event_encode(const struct event_vocabulary *vocabulary,
                                      const struct event_spec *spec, const struct pmu *core,
                                      struct event_code_vec *codes);
