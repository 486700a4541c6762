// Writes what simulated threads have counted to a run file, as metrics of their instructions.
#pragma once

#include "collect/catalog/catalog.h"
#include "collect/count/marks.h"
#include "collect/simulate/harvest.h"

struct ledger;

// Borrows all three, and adds the metrics. Processes belong to the recording with this id.
struct ledger *ledger_create(struct run_writer *writer, struct catalog *catalog,
                             const struct models_plan *plan, uint32_t recording);
void ledger_destroy(struct ledger *ledger);

// Borrows the marks, which name the regions of threads that have called markers.
void ledger_use_marks(struct ledger *ledger, struct marks *marks);

void ledger_add(struct ledger *ledger, const struct sim_harvest *harvest);

// Whether any instruction has been counted.
bool ledger_has_counts(const struct ledger *ledger);
