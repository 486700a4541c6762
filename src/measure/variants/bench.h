// Times one loop, and its variants against it, in as many harnesses as that takes.
//
// A variant and the unchanged loop take turns, so that both meet the same clock speed and the same
// neighbours. A variant's wrong results stay in the trial. If they change the unchanged loop's
// time, the variant is compared with the lesser of the two, and the next one gets a fresh trial.
#pragma once

#include "base/quantile.h"
#include "measure/variants/harness.h"
#include "measure/worklist.h"

struct bench {
    const struct worklist_item *item;
    const struct subject *subject;
    uint64_t deadline;

    struct harness harness;
    struct version reference;
    bool is_spoilt;        // the harness is of no more use
    uint64_t opening_time; // that it took to get ready
    bool is_used;          // a variant has run in it

    // What counting the iterations found.
    const char *meter;
    double trips; // NAN if no instance ended
    double iterations_per_entry;
    unsigned threads;
    bool has_subnormals;
    bool flushes; // variants may make subnormals, so all is timed with FTZ where that is harmless
    struct access_log access_log;

    struct double_vec costs; // of the unchanged loop
    struct double_vec ghz;
};

// Fill in the first three fields. This finds the loop, takes its access log and times it unchanged.
// Errors are in words that follow "because".
MUST_CHECK struct error *bench_start(struct bench *bench);
void bench_deinit(struct bench *bench);

// Appends a ratio for each of so many more rounds, going on in a fresh trial when one ends. It may
// settle for fewer, and fails only if there are too few in all.
MUST_CHECK struct error *bench_compare(struct bench *bench, const struct plan *plan,
                                       unsigned conditions, unsigned rounds,
                                       struct double_vec *ratios);

// Sets the ratio, spread and rounds.
MUST_CHECK struct error *bench_judge(const struct bench *bench, struct double_vec *ratios,
                                     struct run_variant *result);

// Sets all but the loop and the problem.
void bench_sum_up(struct bench *bench, struct run_experiment *result);
