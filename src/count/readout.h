// The figures of one run of a program, on their way to the run file. A zeroed readout is empty.
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "base/strset.h"
#include "pmu/plan.h"
#include "run/writer.h"
#include "runtime/markers/board.h"

struct figure_reading {
    pid_t tid;          // 0 for all threads together
    const char *region; // with all that is within it; NULL for all of the run
    const char *name;
    const char *unit; // RUN_UNIT_
    double amount;    // NAN if it is not known
    double share;     // of the time for which it had a counter
};

struct readout_key {
    const char *region;
    const char *name;
    int64_t tid;
};

MAP_TYPE(readout_map, struct readout_key, struct figure_reading);
MAP_TYPE(readout_threads, pid_t, pid_t);

struct readout {
    struct readout_map figures;
    struct readout_threads threads; // the process of each
    struct strset strings;
    bool has_straddling_regions; // that were open as counting started or stopped
    struct strset reset_regions;
};

void readout_deinit(struct readout *readout);

// Adds to the figure with the same thread, region and name. Copies the strings.
void readout_add(struct readout *readout, struct figure_reading figure);

void readout_add_thread(struct readout *readout, pid_t pid, pid_t tid);

// The threads' ids in rising order, which is that of their birth.
void readout_list_threads(const struct readout *readout, struct u32_vec *tids);

// An event's count from the readings of the plan's counters, scaled if it shared them.
struct figure_reading event_reading(const struct event_plan *plan, uint32_t event,
                                    const struct board_reading *readings);

// `threads` has the run file's id for each thread in order. If it has another length, only the
// figures for all threads are written. `repeat` is 0 for the simulated run.
void readout_write(const struct readout *readout, const struct u32_vec *threads, uint32_t repeat,
                   struct run_writer *writer);
