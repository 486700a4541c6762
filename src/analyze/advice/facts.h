// What is known of a run, gathered once for all the remedies.
#pragma once

#include "analyze/loops/evidence.h"
#include "analyze/threads/study.h"
#include "analyze/why/why.h"

// Code with this much of the time is never passed over in silence.
#define HOT_SHARE 0.1

// With fewer samples, any share could be chance.
#define LEAST_SAMPLES_IN_RUN 30

// The rows of a loop apart from the loops within it, or of the part of a function that is in none.
// They are positions in evidence.cost_rows, of work in user mode.
struct code_rows {
    struct u32_vec own;
    struct u32_vec callees; // in the functions that it calls directly
    double time;            // of its own
    int64_t samples;
};

MAP_TYPE(code_rows_map, uint64_t, struct code_rows); // by code_key()

// What the simulator counted at an instruction.
struct frame_counts {
    double instructions;
    double mispredictions;
    double misses; // of L2, by loads
};

struct facts {
    const struct run *run;
    struct evidence *evidence;
    const struct cost_table *costs; // may be empty
    struct arena *arena;            // for what is said of them
    struct strset *notes;           // for remarks that offer no fix

    struct why why;
    struct thread_study threads; // only where the whole program is advised on
    struct code_rows_map codes;
    struct frame_counts *counts; // by frame
    double misprediction_cycles; // NAN if it was not measured
};

// Borrows all that it is given.
void facts_init(struct facts *facts, struct evidence *evidence, const struct cost_table *costs,
                struct arena *arena, struct strset *notes);
void facts_deinit(struct facts *facts);

static inline uint64_t code_key(const struct run_frame *frame)
{
    return (uint64_t)frame->function << 32 | frame->loop;
}

static inline const struct cost_row *facts_row(const struct facts *facts, uint32_t position)
{
    return &facts->evidence->cost_rows.items[position];
}

#define facts_foreach_row(row, facts) vec_foreach (row, &(facts)->evidence->cost_rows)

// Whether the row is the program's own work, and no wait, in that state.
bool row_is_work_in(const struct facts *facts, const struct cost_row *row, enum thread_state state);

// A library's template is the user's too, if it was compiled into their module.
bool row_is_in_own_module(const struct run *run, const struct cost_row *row);

const struct run_frame *row_frame(const struct run *run, const struct cost_row *row);
const char *row_syscall(const struct run *run, const struct cost_row *row);

// Adds up time by place in the user's source. A zeroed one is empty.
struct place_key {
    const char *function; // the run interns these
    uint32_t file;
    uint32_t line;
};

struct place_time {
    struct place place;
    uint32_t process;
    const char *cause;
    double time;
};

MAP_TYPE(place_times, struct place_key, struct place_time);

void place_times_add(struct place_times *times, const struct run *run, struct place_time more);

// A zeroed one if there is none.
struct place_time place_times_costliest(const struct place_times *times);
