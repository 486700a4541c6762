// Every loop of a run's stored code, with the loop model applied to the innermost ones.
//
//     loop_study_init(&study, run, &filter, notes);
//     loop_study_list_forms(&study, &features, &forms);    // only to measure costs
//     loop_study_estimate(&study, &costs);
#pragma once

#include "analyze/loops/evidence.h"
#include "analyze/loops/measured.h"
#include "model/what_if.h"

// What a loop of machine code is to the loop statement that it was compiled from.
enum loop_part {
    PART_ONLY,
    PART_MAIN,
    PART_PEELED,    // runs a few iterations before the main loop
    PART_REMAINDER, // or after it
    PART_VERSION,   // runs in its place, as when arrays overlap; or is another copy of it
};

enum what_if {
    WHAT_IF_VECTORIZED,
    WHAT_IF_VECTOR_ARITHMETIC,
    WHAT_IF_SINGLE_PRECISION,
    WHAT_IF_FMA,
    WHAT_IF_NO_DIVIDER,
    WHAT_IF_NO_CHAIN,
    WHAT_IF_UNROLLED,
    WHAT_IF_NO_SPILLS,
    WHAT_IF_BOUND_LIFTED,
    WHAT_IF_COUNT,
};

// What `payoff sim` counted in a loop's own instructions. All 0 in other runs.
struct loop_counts {
    int64_t instructions;
    int64_t entries; // 0 too if the counts do not tell
    int64_t iterations;
};

// A remedy that applies to a loop. See advice_add_hints().
struct loop_hint {
    const char *cause;
    const char *text; // whole sentences
    enum basis basis;
    double ratio; // the loop's time afterwards, over its time now
};

struct studied_loop {
    uint32_t id; // in the run
    const struct run_loop *row;
    struct place place;
    const struct stored_code *code; // NULL if it was not stored

    // Of its own instructions, apart from inner loops and callees. NAN if the run has no time.
    double time;
    double share;
    double cumulative_share; // with the loops before it
    struct loop_counts counts;

    uint32_t main; // the place in the study of its source loop's main loop
    enum loop_part part;
    double source_time;          // of all the parts
    int64_t source_instructions; // likewise
    uint32_t cluster;            // from 1; 0 until loops_cluster()

    struct measured_loop measured;
    VEC(struct loop_hint) hints; // the best first

    // The rest is for innermost loops that could be modelled.
    struct model_loop *model; // with at least one path, or NULL
    uint32_t elements;        // iterations of the source in one of its own; inferred
    struct model_estimate estimates[MODEL_PATH_LIMIT];
    struct model_outcome outcomes[WHAT_IF_COUNT]; // of the main path
};

struct loop_filter {
    const char *function; // compiled or inlined; NULL for all
    unsigned line;        // of the loop statement; 0 for all
};

struct loop_study {
    const struct run *run;
    struct evidence evidence;
    bool has_time;
    int64_t instructions;           // of a run that was simulated, and has no time; otherwise 0
    unsigned vector_bytes;          // of the run's machine; 0 if unknown
    const struct cost_table *costs; // borrowed; may be empty
    // The costliest source loop first, in time or instructions, or else by address. A source
    // loop's parts lie together, with the main one first.
    VEC(struct studied_loop) loops;
    struct arena arena;
};

// Fails if the filter names no function of the run. Deinitialise the study even then.
MUST_CHECK struct error *loop_study_init(struct loop_study *study, const struct run *run,
                                         const struct loop_filter *filter);
void loop_study_deinit(struct loop_study *study);

void loop_study_list_forms(const struct loop_study *study, const struct core_costs *features,
                           struct form_set *forms);
void loop_study_estimate(struct loop_study *study, const struct cost_table *costs);

// The shares of time that are in loops on which a variant was timed.
struct experiment_coverage {
    double of_run;
    double of_innermost_loops;
};

struct experiment_coverage loop_study_coverage(const struct loop_study *study);

// Says which loops have no figures, or only lower bounds.
void loop_study_add_notes(const struct loop_study *study, struct strset *notes);

// The main path's estimate, or NULL if the loop has no model or there are no costs.
const struct model_estimate *studied_loop_estimate(const struct studied_loop *loop);

// The loop's cycles over those after the change. NAN if it does not apply, or either is unknown.
double studied_loop_gain(const struct studied_loop *loop, enum what_if change);

const char *loop_part_name(enum loop_part part);
const char *what_if_name(enum what_if change);  // for scripts
const char *what_if_title(enum what_if change); // for people
