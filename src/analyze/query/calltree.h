// The top-down tree of a query's inner tuples, from which trees and callers are read.
// There is a separate tree for each outer tuple.
#pragma once

#include "analyze/query/measures.h"
#include "analyze/query/query.h"

#define NO_NODE UINT32_MAX

struct call_node {
    uint32_t parent; // an earlier node, or NO_NODE
    uint32_t outer;
    uint32_t inner;
};

MAP_TYPE(node_map, struct call_node, bool);

struct calltree {
    struct tally tally;
    struct measures measures;
    struct node_map nodes;
    struct sums self; // by node
    struct sums inclusive;
    struct sums total; // one row
    size_t slot;       // of the sum that ranks nodes
};

// Deinitialise the tree even after an error.
MUST_CHECK struct error *calltree_init(struct calltree *tree, const struct query *query,
                                       bool has_inclusive);
void calltree_deinit(struct calltree *tree);

static inline struct call_node calltree_node(const struct calltree *tree, uint32_t node)
{
    return tree->nodes.items[node].key;
}
