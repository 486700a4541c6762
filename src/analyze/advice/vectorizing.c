#include "analyze/advice/vectorizing.h"

#include <math.h>

// A vector loop may skip some elements, such as the other fields of a small record.
#define LEAST_USED_SHARE 0.25

bool walks_through_neighbours(const struct model_path *path)
{
    bool has_stream = false;
    vec_foreach (stream, &path->streams) {
        if (stream_is_scattered(stream) ||
            stream->used_bytes < LEAST_USED_SHARE * (double)llabs(stream->stride))
            return false;
        has_stream |= stream->stride != 0;
    }
    return has_stream;
}

bool modelled_loop_needs_masks(const struct modelled_loop *loop)
{
    return loop->path->mix.data_branches > loop->path->mix.checks && takes_many_paths(loop->model);
}

// A vector takes every path, and keeps the results of one for each element.
static bool can_mask_paths(const struct model_loop *model)
{
    vec_foreach (path, &model->paths) {
        if (model_vector_obstacle(path) || !walks_through_neighbours(path))
            return false;
    }
    return model->path_count <= (double)model->paths.count;
}

bool modelled_loop_suits_vectors(const struct modelled_loop *loop)
{
    if (!loop->path || loop->waits_for_memory)
        return false;
    if (takes_many_paths(loop->model))
        return loop->is_trusted && modelled_loop_needs_masks(loop) && can_mask_paths(loop->model);
    return !model_vector_obstacle(loop->path) && walks_through_neighbours(loop->path);
}

struct model_outcome modelled_loop_vectorize(const struct modelled_loop *loop,
                                             const struct evidence *evidence)
{
    if (!loop->is_trusted || !modelled_loop_suits_vectors(loop))
        return (struct model_outcome){ .cycles = NAN };
    struct model_outcome outcome = model_native_build(loop->path, 0, &evidence->costs);
    if (modelled_loop_needs_masks(loop))
        outcome.cycles *= (double)loop->hot->insns.count / (double)loop->path->insns.count;
    if (outcome.is_lower_bound || !(modelled_loop_gain(loop, outcome) >= LEAST_LOOP_GAIN))
        outcome.cycles = NAN;
    return outcome;
}
