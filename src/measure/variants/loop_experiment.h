// The experiments on one loop: which variants are tried, in what order, and their rows.
#pragma once

#include "measure/worklist.h"
#include "run/recipe.h"
#include "run/writer.h"

VEC_TYPE(recipe_vec, struct recipe);

struct loop_experiment {
    struct run_writer *writer;
    const struct run *run;
    const struct worklist_item *item;
    const struct recipe_vec *asked; // by the user, beyond the usual ones
    uint64_t goal; // by which it should be done; only first figures are sought after that
    uint64_t deadline;
};

// Always adds an experiment row, if only to say why there is no more. Gives the reason, in words
// that follow "because", if a loop that could be altered did not get all its experiments.
MUST_CHECK struct error *loop_experiment_hold(const struct loop_experiment *experiment);
