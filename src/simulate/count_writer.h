// Writes what simulated threads have counted to a run file, as metrics of their instructions.
#pragma once

#include "catalog/catalog.h"
#include "markers/marks.h"
#include "simulate/results.h"

struct count_writer;

// Borrows all three, and adds the metrics. Processes belong to the recording with this id.
struct count_writer *count_writer_create(struct run_writer *writer, struct catalog *catalog,
                                         const struct models_plan *plan, uint32_t recording);
void count_writer_destroy(struct count_writer *count_writer);

// Borrows the marks, which name the regions of threads that have called markers.
void count_writer_use_marks(struct count_writer *count_writer, struct marks *marks);

void count_writer_add(struct count_writer *count_writer, const struct sim_results *results);

// For the results of a window, in a copy of a process that the run already describes.
struct count_writer_window {
    uint32_t thread;      // in the run
    bool fits_last_level; // all the process's memory does
    bool is_filled;       // the simulated last level was, so its misses are true ones
};

void count_writer_add_window(struct count_writer *count_writer, const struct sim_results *results,
                             const struct count_writer_window *window);

// How often windows have seen the loop that this frame names go round.
uint64_t count_writer_iterations_at(const struct count_writer *count_writer, uint32_t frame);

// Whether any instruction has been counted.
bool count_writer_has_counts(const struct count_writer *count_writer);
