// Whether a hot loop could be vectorised, and what the model expects of that.
#pragma once

#include "analyze/advice/modelled_loop.h"

// The outcome of vectorising, if the loop's shape allows that and it gains enough; else NAN.
struct model_outcome modelled_loop_vectorize(const struct modelled_loop *loop,
                                             const struct evidence *evidence);

// Whether the data choose among the paths of an innermost loop, so that vectors must take them all.
bool modelled_loop_needs_masks(const struct modelled_loop *loop);

// Whether its accesses advance, and skip so little that vectors could make them.
bool walks_through_neighbours(const struct model_path *path);

// Whether every iteration is independent, but for reductions, and works on neighbouring elements.
bool modelled_loop_suits_vectors(const struct modelled_loop *loop);
