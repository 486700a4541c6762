// Says whether a run gave the same result as the baseline: its status, streams and files.
//
// What varies between runs of the baseline is left out, and so are times. Integers must match, and
// other numbers are close within a tolerance.
#pragma once

#include "base/map.h"
#include "base/strset.h"
#include "run/tries.h"

#define STANDARD_OUTPUT "standard output"
#define STANDARD_ERROR "standard error"

struct output_item {
    const char *name;
    const char *path; // where it is kept; NULL for a file that the run removed
};

// What one run left.
struct output_set {
    int status;
    VEC(struct output_item) items;
};

struct output_match {
    enum try_output output;
    double difference;  // the largest relative one, if only real numbers differ
    const char *detail; // the first difference, if it differs
};

// What has been learnt about one item of the baseline's.
struct output_pattern {
    bool is_unordered; // its lines come in any order
    bool is_erratic;   // nothing in it can be compared
    struct id_map masks;
};

struct output_judge {
    double tolerance;
    double run_seconds; // of the baseline
    struct output_set reference;
    struct output_pattern *patterns; // by item
    size_t mask_changes;
    bool has_evidence; // enough is left for a match to mean anything
    bool has_erratic_names;
    bool masks_results;   // something that is left out does not look like a time
    struct strset masked; // examples, for the user
    struct arena arena;
};

// Takes over the baseline's first output, whose files must stay.
void output_judge_init(struct output_judge *judge, struct output_set *first, double tolerance,
                       double run_seconds);
void output_judge_deinit(struct output_judge *judge);

// Notes what is different in another run of the baseline. Returns whether more is now left out.
bool output_judge_learn(struct output_judge *judge, const struct output_set *outputs);

// Never gives TRY_OUTPUT_UNKNOWN; see `has_evidence`.
struct output_match output_judge_compare(struct output_judge *judge,
                                         const struct output_set *outputs);
