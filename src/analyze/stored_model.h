// The loop model of a recorded run: from the code, samples and instruction costs that it stores.
#pragma once

#include "machine/costs/table.h"
#include "model/loop.h"
#include "run/stored_code.h"

// Fills an empty table, which stays empty if the run has no costs. Of several files, only those
// from the same kind of machine as the first count.
void stored_costs_load(const struct run *run, struct cost_table *costs);

// The model of the run's loop `loop`, which lies in `code`, with its paths ranked by the samples.
// NULL if it is not an innermost loop of the stored code.
struct model_loop *stored_model_create(const struct stored_code *code, uint32_t loop);

// That reads all the run's costs. For many loops, weigh the frames once; the caller frees the
// array.
double *stored_model_weigh(const struct run *run);
struct model_loop *stored_model_create_weighed(const struct stored_code *code, uint32_t loop,
                                               const double *frame_weights);

// Adds the forms that the run's sampled loops and their what-ifs need, the hottest loop's first.
void stored_model_list_forms(const struct run *run, const struct core_costs *features,
                             struct form_set *forms);
