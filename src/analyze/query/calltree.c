#include "analyze/query/calltree.h"

// The node that each stack ends at, for one outer tuple at a time.
struct visit {
    uint32_t outer_plus_1;
    uint32_t node;
};

static uint32_t descend(struct calltree *tree, uint32_t node, uint32_t outer, uint32_t frame)
{
    size_t count;
    const uint32_t *path = tally_path(&tree->tally, frame, &count);
    while (count--) {
        if (node == NO_NODE || calltree_node(tree, node).inner != path[count])
            node = node_map_position(&tree->nodes, (struct call_node){ node, outer, path[count] });
    }
    return node;
}

static uint32_t node_of(struct calltree *tree, struct tally_cell cell, struct visit *visits,
                        struct u32_vec *pending)
{
    const struct run_stack *stacks = tree->tally.run->stacks.items;
    uint32_t id = cell.stack;
    for (; id && visits[id].outer_plus_1 != cell.outer + 1; id = stacks[id].caller)
        vec_push(pending, id);
    uint32_t node = id ? visits[id].node : NO_NODE;
    while (pending->count) {
        id = vec_pop(pending);
        node = descend(tree, node, cell.outer, stacks[id].frame);
        visits[id] = (struct visit){ cell.outer + 1, node };
    }
    return node;
}

static void grow(struct calltree *tree)
{
    struct tally *tally = &tree->tally;
    tree->self.width = tree->inclusive.width = tree->total.width = tally->sums.width;
    AUTO_FREE struct visit *visits = new_array(struct visit, tally->run->stacks.count);
    AUTO_VEC struct u32_vec pending = { 0 };
    for (size_t cell = 0; cell < tally->cells.count; cell++) {
        uint32_t node = node_of(tree, tally->cells.items[cell].key, visits, &pending);
        sums_add(&tree->self, node, sums_row(&tally->sums, cell));
        sums_add(&tree->total, 0, sums_row(&tally->sums, cell));
    }
    sums_row(&tree->total, 0);
    sums_row(&tree->self, tree->nodes.count);
    sums_row(&tree->inclusive, tree->nodes.count);
    for (uint32_t node = (uint32_t)tree->nodes.count; node-- > 0;) {
        sums_add(&tree->inclusive, node, sums_row(&tree->self, node));
        uint32_t parent = calltree_node(tree, node).parent;
        if (parent != NO_NODE)
            sums_add(&tree->inclusive, parent, sums_row(&tree->inclusive, node));
    }
}

struct error *calltree_init(struct calltree *tree, const struct query *query, bool has_inclusive)
{
    *tree = (struct calltree){ 0 };
    const struct view *view = &query->view;
    struct tally_options keys = { view->by ?: query_function_key(query->run), view->where,
                                  .counts_kinds = true, .also_where = view->also_where };
    TRY(tally_init(&tree->tally, query->run, query->settings, &keys));
    if (!tree->tally.inner.width) {
        return error_usage("a tree needs a key that every frame has. Try --by %s,function",
                           keys.by);
    }
    struct measure_options figures = { view->metrics, view->sort, .has_inclusive = has_inclusive };
    TRY(measures_init(&tree->measures, &tree->tally, query->settings, &figures));
    tree->slot = measures_main_slot(&tree->measures);
    grow(tree);
    return NULL;
}

void calltree_deinit(struct calltree *tree)
{
    measures_deinit(&tree->measures);
    tally_deinit(&tree->tally);
    node_map_deinit(&tree->nodes);
    vec_deinit(&tree->self);
    vec_deinit(&tree->inclusive);
    vec_deinit(&tree->total);
}
