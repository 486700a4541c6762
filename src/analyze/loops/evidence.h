// A run's time, laid out for the advice: each cost with the place in the user's code that it is
// owed to.
#pragma once

#include "analyze/footprint.h"
#include "analyze/library.h"
#include "analyze/loops/behaviour.h"
#include "analyze/place.h"
#include "analyze/stored_machine.h"
#include "analyze/stored_model.h"
#include "analyze/threads/activity.h"
#include "run/stored_code.h"

// The time of one context.
struct cost_row {
    double time;
    int64_t samples;
    uint32_t context;
    uint32_t process;
    uint32_t stack;     // where it arose
    uint32_t own_stack; // the innermost frame of that which is the user's; never 0

    // The library function that the user's frame was calling, or NULL; and the family of that, if
    // it or what it did for the user is in one.
    const char *callee;
    const struct library_family *family;
};

MAP_TYPE(stored_code_map, uint32_t, struct stored_code *);

struct evidence {
    const struct run *run;
    VEC(struct cost_row) cost_rows; // leaves out time that has none of the user's code on its stack
    double time;                    // all the CPU time
    double span; // that, less any spinning; or, if longer, the least that would elapse on a quiet
                 // machine
    int64_t samples;
    double *frame_time; // self time, by frame

    struct activity *activities; // by context
    struct stored_code_map codes;
    struct cost_table costs; // empty if the run has none
    struct machine_profile machine;
    struct footprints footprints;
    struct loop_behaviours behaviours;
};

void evidence_init(struct evidence *evidence, const struct run *run);
void evidence_deinit(struct evidence *evidence);

// A function's decoded code, or NULL if the run file does not have it.
const struct stored_code *evidence_code(struct evidence *evidence, uint32_t function);

// The self time of the instruction at `index` of a function's graph.
double evidence_time_at(const struct evidence *evidence, const struct stored_code *code,
                        uint32_t index);

// The place in the user's code of a frame on a stack; see cost_row.own_stack.
struct place evidence_place(const struct evidence *evidence, uint32_t stack);

// How much faster the whole program would be with `saved` seconds less of CPU time.
double evidence_speedup(const struct evidence *evidence, double saved);
