// The strongly connected components of a directed graph.
#pragma once

#include "base/vec.h"

struct graph_edge {
    uint32_t from;
    uint32_t to;
};

VEC_TYPE(graph_edge_vec, struct graph_edge);

// Gives each node the number of its component, such that no edge leads to a lower number.
// The numbers are below `node_count`. The caller frees them.
uint32_t *components_find(size_t node_count, const struct graph_edge_vec *edges);
