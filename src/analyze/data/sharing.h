// Cache lines that threads contend for, found in the addresses and times of samples.
//
// A line is contended if threads that run at once, on different CPUs, keep taking turns at it, and
// one of them writes it. So data that is only read, or is handed over once, is not. The sharing is
// true where they use the same bytes, and false where they do not.
#pragma once

#include "base/granules.h"
#include "base/strbuf.h"
#include "run/run.h"

// What one thread did to some bytes of a line, at one stack.
struct sharer {
    uint32_t context;
    uint32_t start; // in the line
    double time;
    int64_t samples;
};

// The contended lines of one object that are shared in one way.
struct contention {
    bool is_false;
    uint32_t object; // 0 if unknown
    uint32_t process;
    uint64_t address; // of the costliest line
    size_t lines;
    double time;
    VEC(struct sharer) sharers; // the costliest first
};

// A zeroed one is empty.
struct sharing {
    VEC_FIELDS(struct contention); // the costliest first
};

MUST_CHECK struct error *sharing_find(const struct run *run, struct sharing *sharing);
void sharing_deinit(struct sharing *sharing);

static inline const struct run_datum *sharer_datum(const struct run *run,
                                                   const struct sharer *sharer)
{
    return &run->data.items[run->contexts.items[sharer->context].datum];
}

// Each appends distinct values, the costliest first: names of fields, and ids of threads.
void contention_fields(const struct run *run, const struct contention *contention,
                       struct string_vec *fields);
void contention_threads(const struct run *run, const struct contention *contention,
                        struct u32_vec *threads);

// Appends what to do about it, in sentences.
void contention_suggest(const struct run *run, const struct contention *contention,
                        struct strbuf *text);
