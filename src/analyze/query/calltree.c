#include "analyze/query/calltree.h"

#include "analyze/query/heavy_paths.h"
#include "analyze/query/stack_paths.h"

struct error *calltree_init(struct calltree *tree, const struct query *query, bool has_inclusive)
{
    *tree = (struct calltree){ 0 };
    const struct view *view = &query->view;
    struct tally_options keys = { view->by ?: query_function_key(query->run), view->where,
                                  .counts_kinds = true, .also_where = view->also_where };
    TRY(tally_prepare(&tree->tally, query->run, query->settings, &keys));
    if (!tree->tally.inner.width) {
        return error_usage("a tree needs a key that every frame has. Try --by %s,function",
                           keys.by);
    }
    struct measure_options figures = { view->metrics, view->sort, .has_inclusive = has_inclusive };
    TRY(measures_init(&tree->measures, &tree->tally, query->settings, &figures));
    tree->slot = measures_main_slot(&tree->measures);
    tree->self.width = tree->inclusive.width = tree->total.width = tree->tally.sums.width;
    return tally_unfold(&tree->tally);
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

static void add_up(struct calltree *tree)
{
    hash_index_deinit(&tree->nodes.index);
    sums_row(&tree->total, 0);
    sums_row(&tree->self, tree->nodes.count);
    sums_row(&tree->inclusive, tree->nodes.count);
    for (uint32_t node = (uint32_t)tree->nodes.count; node-- > 0;) {
        sums_add(&tree->inclusive, node, sums_row(&tree->self, node));
        uint32_t parent = calltree_node(tree, node).parent;
        if (parent == NO_NODE)
            sums_add(&tree->total, 0, sums_row(&tree->inclusive, node));
        else
            sums_add(&tree->inclusive, parent, sums_row(&tree->inclusive, node));
    }
}

// The node that a path ends at, for the outer tuple that it was last met with.
struct visit {
    uint32_t outer_plus_1;
    uint32_t node;
};

struct descent {
    struct calltree *tree;
    struct stack_paths paths;
    struct visit *visits; // by path
    struct u32_vec pending;
};

static void descent_deinit(struct descent *descent)
{
    stack_paths_deinit(&descent->paths);
    free(descent->visits);
    vec_deinit(&descent->pending);
}

static uint32_t node_of(struct descent *descent, uint32_t path, uint32_t outer)
{
    const struct path_map_entry *paths = descent->paths.paths.items;
    for (; path && descent->visits[path].outer_plus_1 != outer + 1; path = paths[path].key.parent)
        vec_push(&descent->pending, path);
    uint32_t node = path ? descent->visits[path].node : NO_NODE;
    while (descent->pending.count) {
        path = vec_pop(&descent->pending);
        node = node_map_position(&descent->tree->nodes,
                                 (struct call_node){ node, outer, paths[path].key.inner });
        descent->visits[path] = (struct visit){ outer + 1, node };
    }
    return node;
}

static void descend(void *context, const struct tally_charge *charges, size_t count)
{
    struct descent *descent = context;
    const uint32_t *of_stack = descent->paths.of_stack;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&of_stack[charges[i].cell.stack]);
    for (const struct tally_charge *charge = charges; charge < charges + count; charge++) {
        uint32_t node = node_of(descent, of_stack[charge->cell.stack], charge->cell.outer);
        tally_add_cost(&descent->tree->tally, &descent->tree->self, node, &charge->cost);
    }
}

struct error *calltree_grow_top_down(struct calltree *tree, double least_share)
{
    AUTO(descent_deinit) struct descent descent = { .tree = tree };
    TRY(stack_paths_init(&descent.paths, &tree->tally, tree->slot, least_share));
    descent.visits = new_array(struct visit, descent.paths.paths.count);
    TRY(tally_charges(&tree->tally, descend, &descent));
    add_up(tree);
    return NULL;
}

struct ascent {
    struct calltree *tree;
    struct heavy_paths heavy;
    int64_t sum;
};

static void ascent_deinit(struct ascent *ascent)
{
    heavy_paths_deinit(&ascent->heavy);
}

static void weigh_callers(void *context, const struct tally_share *shares, size_t count)
{
    struct ascent *ascent = context;
    const struct tally *tally = &ascent->tree->tally;
    tally_prefetch(tally, shares, count);
    for (const struct tally_share *share = shares; share < shares + count; share++) {
        int64_t amount = share->amounts[ascent->tree->slot];
        uint32_t weight = heavy_paths_weigh(&ascent->heavy, amount);
        uint32_t hash = 0;
        for (struct tally_walk walk = tally_walk(tally, share->cell.stack); tally_step(&walk);)
            hash = heavy_paths_add(&ascent->heavy, hash, walk.inner, weight);
        ascent->sum += amount;
    }
}

static void ascend(void *context, const struct tally_share *shares, size_t count)
{
    struct ascent *ascent = context;
    struct calltree *tree = ascent->tree;
    tally_prefetch(&tree->tally, shares, count);
    for (const struct tally_share *share = shares; share < shares + count; share++) {
        struct tally_walk walk = tally_walk(&tree->tally, share->cell.stack);
        uint32_t node = NO_NODE;
        for (uint32_t hash = 0; !(hash && is_light_path(&ascent->heavy, hash)) && tally_step(&walk);
             hash = path_hash(hash, walk.inner))
            node = node_map_position(&tree->nodes,
                                     (struct call_node){ node, share->cell.outer, walk.inner });
        sums_add(&tree->self, node, share->amounts);
    }
}

struct error *calltree_grow_bottom_up(struct calltree *tree, double least_share)
{
    AUTO(ascent_deinit) struct ascent ascent = { .tree = tree };
    if (least_share > 0) {
        heavy_paths_init(&ascent.heavy, tree->tally.whole.items[tree->slot]);
        TRY(tally_stream(&tree->tally, weigh_callers, &ascent));
        heavy_paths_set_least(&ascent.heavy, (int64_t)(least_share * (double)ascent.sum));
    }
    TRY(tally_stream(&tree->tally, ascend, &ascent));
    add_up(tree);
    return NULL;
}
