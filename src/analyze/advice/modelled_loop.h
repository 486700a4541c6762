// A hot loop with the model's estimate and the experiments' timings, and whether the model can be
// believed. A rule names a change, and this says what it would gain.
#pragma once

#include "analyze/advice/hot_loop.h"
#include "analyze/advice/rule.h"
#include "analyze/loops/compiler.h"
#include "analyze/loops/measured.h"
#include "base/granules.h"
#include "model/what_if.h"

// A loop must gain this much for a change to be advised.
#define LEAST_LOOP_GAIN 1.2

struct modelled_loop {
    const struct hot_loop *hot;
    struct model_loop *model;
    const struct model_path *path; // NULL unless it is an innermost loop
    struct model_estimate estimate;
    struct compiler compiler;
    bool has_open_strides; // that the compiler did not know, and that were measured

    struct measured_loop measured;
    double cycles; // as measured, or else as modelled; may be NAN

    // It waits for memory, so no change to its instructions would help.
    bool waits_for_memory;
    // Its cycles are known, and nothing suggests that it takes many more. If not, `doubt` may say
    // why, as a sentence.
    bool is_trusted;
    const char *doubt;

    unsigned level;       // of the cache that its data fit in, or LEVEL_MEMORY; 0 if unknown
    double memory_cycles; // that streaming an iteration's data from there takes; 0 for L1
};

void modelled_loop_init(struct modelled_loop *loop, struct evidence *evidence,
                        const struct hot_loop *hot);
void modelled_loop_deinit(struct modelled_loop *loop);

// The nearest cache that holds so many bytes, or LEVEL_MEMORY; 0 if unknown.
unsigned level_holding(const struct machine_profile *machine, double bytes);

// Whether each of its accesses is likely to fall on another line.
bool stream_is_scattered(const struct model_stream *stream);

// Whether the samples leave room for a good part of the iterations to go another way than the main.
bool takes_many_paths(const struct model_loop *model);

// Those that a rewriting could avoid. Both are NAN if either is unknown.
struct mispredictions {
    double rate;    // in each iteration
    double penalty; // in cycles
};

struct mispredictions loop_mispredictions(const struct modelled_loop *loop,
                                          const struct evidence *evidence);

// NAN cycles unless the loop is trusted and every cost is known.
struct model_outcome modelled_loop_try(const struct modelled_loop *loop,
                                       const struct evidence *evidence, unsigned changes);

// How many times faster the loop would be, as far as memory allows; NAN if the outcome is.
double modelled_loop_gain(const struct modelled_loop *loop, struct model_outcome outcome);

// Sets the finding's gain and explains it or, for an outcome of NAN, explains why there is none.
// `change` goes before a comma and a figure: "vectorised".
void modelled_loop_promise(const struct modelled_loop *loop, const struct evidence *evidence,
                           struct model_outcome outcome, const char *change, struct advice *advice,
                           struct finding *finding);

// A rule about one loop. Returns whether it made a finding.
typedef bool modelled_loop_rule(const struct modelled_loop *loop, struct evidence *evidence,
                                struct advice *advice);

// Calls `rule` for each hot loop that no finding explains yet.
void modelled_loops_visit(struct evidence *evidence, modelled_loop_rule *rule,
                          struct advice *advice);
