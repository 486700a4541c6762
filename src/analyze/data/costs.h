// The one cost by which a run's data is ranked: time or, in a run without it, misses in the
// first-level data cache, or else its first event.
#pragma once

#include "analyze/table.h"
#include "run/run.h"

struct data_costs {
    const char *name;
    enum basis basis;
    bool is_time;
    double whole;
    double *by_datum;      // item 0 is the cost of instructions that touch no memory
    double *user_by_datum; // without the kernel's part
};

void data_costs_init(struct data_costs *costs, const struct run *run);
void data_costs_deinit(struct data_costs *costs);

// What a total adds to the cost.
double data_costs_of(const struct data_costs *costs, const struct run *run,
                     const struct run_total *total);

// Likewise, but 0 in the kernel. A page fault or an interrupt is charged to the access that it came
// at, which says nothing of that field.
double data_user_costs_of(const struct data_costs *costs, const struct run *run,
                          const struct run_total *total);

struct column data_costs_column(const struct data_costs *costs);
struct value data_costs_value(const struct data_costs *costs, double cost);
