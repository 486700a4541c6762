// Writes what the models counted to a run file.
#pragma once

#include "run/writer.h"
#include "simulate/models/memory.h"

// Decides which metrics a site's counts go to.
enum site_role {
    SITE_FETCH,
    SITE_READ, // or read and then written
    SITE_WRITE,
    SITE_CONDITIONAL,
    SITE_INDIRECT,
    SITE_ROLES,
};

struct models_metrics {
    struct run_writer *writer;
    uint32_t executions[SITE_ROLES];              // the ids of Ir, Dr, Dw, Bc and Bi, or 0
    uint32_t counters[SITE_ROLES][SITE_COUNTERS]; // likewise
    uint32_t invalidations;
    bool has_callers; // with the calls model
    enum basis basis;
};

// Describes the modelled hardware, and adds the metrics of the chosen models in Cachegrind's order.
// Ir, Dr and Dw are always among them, and Bc and Bi with the branch model; their amounts are the
// caller's to write. Call it before adding any other metric.
void models_metrics_init(struct models_metrics *metrics, const struct models_plan *plan,
                         struct run_writer *writer);

// Charges a site's counts to `context`, whose innermost frame is `frame`.
void models_metrics_write(const struct models_metrics *metrics, enum site_role role, uint32_t frame,
                          uint32_t context, const struct site_counts *counts);
