// Writes what simulated threads have counted to a run file, as metrics of their instructions.
#pragma once

#include "catalog/catalog.h"
#include "markers/marks.h"
#include "simulate/results.h"

struct ledger;

// Borrows all three, and adds the metrics. Processes belong to the recording with this id.
struct ledger *ledger_create(struct run_writer *writer, struct catalog *catalog,
                             const struct models_plan *plan, uint32_t recording);
void ledger_destroy(struct ledger *ledger);

// Borrows the marks, which name the regions of threads that have called markers.
void ledger_use_marks(struct ledger *ledger, struct marks *marks);

void ledger_add(struct ledger *ledger, const struct sim_harvest *harvest);

// For the harvest of a window, in a copy of a process that the run already describes.
struct ledger_window {
    uint32_t thread;      // in the run
    bool fits_last_level; // all the process's memory does
    bool is_filled;       // the simulated last level was, so its misses are true ones
};

void ledger_add_window(struct ledger *ledger, const struct sim_harvest *harvest,
                       const struct ledger_window *window);

// How often windows have seen the loop that this frame names go round.
uint64_t ledger_iterations_at(const struct ledger *ledger, uint32_t frame);

// Whether any instruction has been counted.
bool ledger_has_counts(const struct ledger *ledger);
