// What a loop that walks through its data in order would gain if the data came sooner.
#pragma once

#include "analyze/advice/loop_data.h"

// A block of data is sized to stay in this cache.
#define BLOCK_LEVEL 2

// The costliest group of a loop that was timed waiting for data from beyond that cache, most of
// which it takes in order. NULL for any other loop; the functions below need one that has a group.
const struct run_access_group *streamed_group(const struct modelled_loop *loop);

// For the loop if its data arrived in `cycles`, and its own work stayed.
struct forecast forecast_with_data_in(const struct modelled_loop *loop, double cycles);

// At least how many times over the loop fetches a group's data in the whole run.
double count_passes(const struct modelled_loop *loop, const struct run_access_group *group);

// For the loop if it did several passes on each block. The ratio is NAN if it makes too few.
struct forecast forecast_of_blocking(const struct modelled_loop *loop,
                                     const struct evidence *evidence,
                                     const struct run_access_group *group);
