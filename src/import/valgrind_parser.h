// Parses Callgrind's text format, of which Cachegrind's is a part. It knows nothing of run files.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/strset.h"

#define VALGRIND_MOST_EVENTS 64

// Names are in the profile's `strings`, and NULL if unknown.
struct valgrind_place {
    const char *module;
    const char *function;
    const char *function_file;
    const char *file; // of the line, which may be inlined
    uint64_t address;
    uint32_t line;
};

// The sum of all the amounts and calls in a profile fits an int64_t.
struct valgrind_cost {
    struct valgrind_place place;
    const struct valgrind_place *callee; // if the amounts are those of calls; else NULL
    int64_t calls;
    const int64_t *amounts; // one for each event
};

// Set `handle` and `context`, and zero the rest.
struct valgrind_profile {
    void (*handle)(void *context, const struct valgrind_cost *cost);
    void *context;
    struct string_vec events; // known before the first cost
    struct string_vec descriptions;
    const char *command;
    struct strset strings;
};

void valgrind_profile_deinit(struct valgrind_profile *profile);

// An error names the line, and all the costs before it have been taken.
MUST_CHECK struct error *valgrind_parse(struct cursor bytes, struct valgrind_profile *profile);
