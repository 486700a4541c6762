// Lists the calling tree, top-down or bottom-up, with the heaviest branches first.
#include "analyze/query/calltree.h"

struct branch {
    uint32_t node;
    int depth;
    int64_t weight;
};

struct walk {
    struct calltree tree;
    bool is_bottom_up;
    int64_t least_weight;
    uint32_t *first_child; // by node, and last the first root; NO_NODE ends a list
    uint32_t *next_sibling;
    VEC(struct branch) pending;
    VEC(int64_t) row_weights;
    struct table *table;
};

static void walk_deinit(struct walk *walk)
{
    calltree_deinit(&walk->tree);
    free(walk->first_child);
    free(walk->next_sibling);
    vec_deinit(&walk->pending);
    vec_deinit(&walk->row_weights);
}

static void link_children(struct walk *walk)
{
    uint32_t count = (uint32_t)walk->tree.nodes.count;
    walk->next_sibling = new_array(uint32_t, count);
    walk->first_child = new_array(uint32_t, (size_t)count + 1);
    memset(walk->first_child, 0xff, ((size_t)count + 1) * sizeof *walk->first_child);
    for (uint32_t node = 0; node < count; node++) {
        uint32_t *first = &walk->first_child[MIN(calltree_node(&walk->tree, node).parent, count)];
        walk->next_sibling[node] = *first;
        *first = node;
    }
}

// Of equals, the one that the run met first.
static int by_weight(const void *left, const void *right)
{
    const struct branch *a = left;
    const struct branch *b = right;
    return COMPARE(a->weight, b->weight) ?: COMPARE(b->node, a->node);
}

// Leaves the heaviest on top. Bottom-up, only what has a cost of its own has callers to show.
static void push_siblings(struct walk *walk, uint32_t node, int depth)
{
    size_t first = walk->pending.count;
    for (; node != NO_NODE; node = walk->next_sibling[node]) {
        int64_t weight = sums_row(&walk->tree.inclusive, node)[walk->tree.slot];
        if (walk->is_bottom_up && !weight)
            continue;
        if (weight >= walk->least_weight) {
            vec_push(&walk->pending, (struct branch){ node, depth, weight });
        } else {
            walk->table->omitted_rows++;
            walk->table->omits_branches = true;
        }
    }
    if (walk->pending.count > first)
        qsort(walk->pending.items + first, walk->pending.count - first, sizeof(struct branch),
              by_weight);
}

static struct error *list_branch(struct walk *walk, struct branch branch)
{
    struct calltree *tree = &walk->tree;
    struct call_node node = calltree_node(tree, branch.node);
    struct value *figures = tally_fill_keys(&tree->tally, node.outer, node.inner, branch.depth,
                                            walk->table, table_add_row(walk->table));
    vec_push(&walk->row_weights, branch.weight);
    push_siblings(walk, walk->first_child[branch.node], branch.depth + 1);
    const int64_t *inclusive = sums_row(&tree->inclusive, branch.node);
    const int64_t *self = walk->is_bottom_up ? inclusive : sums_row(&tree->self, branch.node);
    return measures_fill(&tree->measures, self, inclusive, figures);
}

static int by_row_weight(const void *left, const void *right, void *context)
{
    const int64_t *weights = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return weights[a] != weights[b] ? COMPARE(weights[b], weights[a]) : COMPARE(a, b);
}

// A parent is no lighter than its child and comes before it, so what is kept is still a tree.
static void keep_heaviest(struct walk *walk, size_t limit)
{
    if (!limit || walk->table->row_count <= limit)
        return;
    AUTO_VEC struct u32_vec rows = { 0 };
    for (uint32_t row = 0; row < walk->table->row_count; row++)
        vec_push(&rows, row);
    vec_sort_with(&rows, by_row_weight, walk->row_weights.items);
    rows.count = limit;
    vec_sort(&rows, compare_u32);
    table_select(walk->table, &rows);
}

static struct error *list_tree(const struct query *query, bool is_bottom_up, struct table *table)
{
    AUTO(walk_deinit) struct walk walk = { .is_bottom_up = is_bottom_up, .table = table };
    struct calltree *tree = &walk.tree;
    TRY(calltree_init(tree, query, !is_bottom_up));
    TRY(is_bottom_up ? calltree_grow_bottom_up(tree, query->least_share)
                     : calltree_grow_top_down(tree, query->least_share));
    walk.least_weight = (int64_t)(query->least_share * (double)tree->total.items[tree->slot]);
    tally_add_columns(&tree->tally, true, table);
    TRY(measures_add_columns(&tree->measures, tree->total.items, tree->total.items, table));
    link_children(&walk);
    push_siblings(&walk, walk.first_child[tree->nodes.count], 0);
    while (walk.pending.count)
        TRY(list_branch(&walk, vec_pop(&walk.pending)));
    keep_heaviest(&walk, query->view.limit);
    return NULL;
}

struct error *query_top_down(const struct query *query, struct table *table)
{
    return list_tree(query, false, table);
}

struct error *query_bottom_up(const struct query *query, struct table *table)
{
    return list_tree(query, true, table);
}
