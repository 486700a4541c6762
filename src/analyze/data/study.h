// All that `payoff data` shows of a run. Strings live as long as the study and its run.
#pragma once

#include "analyze/data/sharing.h"
#include "analyze/data/structure.h"

struct data_study {
    const struct run *run;
    struct data_costs costs;
    double memory_cost;       // of instructions that touch memory
    double unattributed_cost; // the part of that with no known object

    struct table objects; // the costliest first
    struct table heap;    // sites, by peak
    VEC(struct structure) structures;
    struct sharing sharing;
};

// With a `type`, which may be NULL, it keeps to that type. Warnings go to `notes`.
MUST_CHECK struct error *data_study_init(struct data_study *study, const struct run *run,
                                         const char *type, struct strset *notes);
void data_study_deinit(struct data_study *study);

// What to do about the structure's layout, in sentences; nothing if it is good.
void data_study_suggest(const struct data_study *study, const struct structure *structure,
                        struct strbuf *text);

// Fills an empty table with a row for each thread, place in the line and line of source.
void data_study_sides(const struct data_study *study, const struct contention *contention,
                      struct table *table);
