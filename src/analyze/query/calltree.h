// The tree of a query's inner tuples, top-down or bottom-up. Each outer tuple has its own.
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

// A node below the query's least share may have no children, and then has their costs as its own.
struct calltree {
    struct tally tally;
    struct measures measures;
    struct node_map nodes;
    struct sums self;      // by node: the costs whose path ends there
    struct sums inclusive; // those whose path goes through
    struct sums total;     // one row
    size_t slot;           // of the sum that ranks nodes
};

// Sets up the tally and the measures, with no nodes. Deinitialise the tree even after an error.
MUST_CHECK struct error *calltree_init(struct calltree *tree, const struct query *query,
                                       bool has_inclusive);
void calltree_deinit(struct calltree *tree);

MUST_CHECK struct error *calltree_grow_top_down(struct calltree *tree, double least_share);
MUST_CHECK struct error *calltree_grow_bottom_up(struct calltree *tree, double least_share);

static inline struct call_node calltree_node(const struct calltree *tree, uint32_t node)
{
    return tree->nodes.items[node].key;
}
