// The way that events are written, which is perf's:
//
//     cycles   r01c2   MEM_LOAD_RETIRED:L3_MISS   cpu/event=0xd1,umask=0x20/
//     cycles:u   page-faults/period=10,name=faults/   {cycles,instructions}:P
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#define SPEC_HIGHEST_PRECISION 3
// As high a precision as there is.
#define SPEC_BEST_PRECISION 4

struct event_spec {
    const char *title;  // its name= term, or else the event as it was written, less its period
    const char *base;   // a name, a raw code or a unit
    const char **terms; // those for the unit; NULL if it was written without slashes
    size_t term_count;
    uint64_t period;    // 0 if none was given
    unsigned precision; // the p's
    bool in_user;       // :u
    bool in_kernel;     // :k
    unsigned group;     // from 1; 0 for none
};

VEC_TYPE(event_spec_vec, struct event_spec);

// Appends the events of a list. Its groups get numbers that those already there do not have.
MUST_CHECK struct error *event_specs_parse(const char *list, struct arena *arena,
                                           struct event_spec_vec *specs);

MUST_CHECK struct error *event_spec_parse(const char *text, struct arena *arena,
                                          struct event_spec *spec);
