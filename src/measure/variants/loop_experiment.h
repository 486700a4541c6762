// The experiments on one loop: which variants are tried, in what order, and their rows.
#pragma once

#include "measure/worklist.h"
#include "run/recipe.h"
#include "run/writer.h"

VEC_TYPE(recipe_vec, struct recipe);

struct inquiry {
    struct run_writer *writer;
    const struct run *run;
    const struct agenda_item *item;
    const struct recipe_vec *asked; // by the user, beyond the usual ones
    uint64_t deadline;
};

// Always adds an experiment row, if only to say why there is no more.
void inquiry_hold(const struct inquiry *inquiry);
