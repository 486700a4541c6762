// What the two samplers have in common. Each watches a process and all its descendants, and posts
// to a feed. All calls come from one thread, the one that started the program.
#pragma once

#include "base/error.h"
#include "control/watch.h"
#include "record/feed.h"

struct event_plan;

struct sampler_options {
    unsigned rate;                   // samples for each second of a thread's CPU time
    const struct event_plan *events; // to sample on as well, for the perf sampler; may be NULL
    bool omits_timer;
};

// The first member of each sampler's own state.
struct sampler {
    const struct sampler_type *type;
    bool sees_kernel; // it takes samples of time in the kernel, so no clock need stand in
};

struct sampler_type {
    const char *name;
    unsigned default_rate;

    // Gets ready to sample what `watch` names, paused. A program is held before its exec, and is
    // left held.
    struct error *(*create)(struct watch *watch, const struct sampler_options *options,
                            struct feed *feed, struct sampler **result);

    // On return, no time from the other side of this moment will be posted.
    void (*set_collecting)(struct sampler *sampler, bool is_on);

    // Follows the threads, and samples them unless paused, until watch_check() says to give way.
    // Whatever goes wrong meanwhile becomes a note, and the program runs on.
    void (*run)(struct sampler *sampler);

    // May be NULL. Between runs, takes in what would otherwise be lost. It touches no thread.
    void (*keep_up)(struct sampler *sampler);

    // May be NULL. Between runs, waits a moment for the threads that it holds to be free.
    void (*let_go)(struct sampler *sampler);

    // Between runs, while collecting: whether waits count. They do not while payoff holds threads.
    void (*count_waits)(struct sampler *sampler, bool is_on);

    // Once the watch is over and collection is off: settles the clocks, and leaves every thread as
    // it was found.
    void (*finish)(struct sampler *sampler);

    // Call it only once the feed is empty: posted frames point into the sampler.
    void (*destroy)(struct sampler *sampler);
};

extern const struct sampler_type perf_sampler;
extern const struct sampler_type ptrace_sampler;
