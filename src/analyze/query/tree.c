// Lists the calling tree, top-down or bottom-up.
//
// Both are one walk. A branch stands for some of the call tree's nodes, its members, and splits
// into sub-branches by sorting them. Only what is listed is ever split, so a pruned bottom-up tree
// costs little, though the whole one can be as large as all the stacks laid end to end.
#include "analyze/query/calltree.h"

struct member {
    uint32_t node;   // where the cost arose
    uint32_t cursor; // bottom-up: the ancestor that the walk has reached
    uint64_t group;  // members with the same one belong to one sub-branch
};

struct branch {
    size_t begin; // its members
    size_t end;
    int depth;
    int64_t weight;
};

struct walk {
    struct calltree tree;
    bool is_bottom_up;
    int64_t least_weight;
    VEC(struct member) members;
    VEC(struct branch) pending;
    size_t *first_child; // top-down: where in `members` each node's children begin
    VEC(int64_t) row_weights;
    struct sums scratch;
    struct table *table;
};

static void walk_deinit(struct walk *walk)
{
    calltree_deinit(&walk->tree);
    vec_deinit(&walk->members);
    vec_deinit(&walk->pending);
    vec_deinit(&walk->row_weights);
    vec_deinit(&walk->scratch);
    free(walk->first_child);
}

static int by_group(const void *left, const void *right)
{
    return COMPARE(((const struct member *)left)->group, ((const struct member *)right)->group);
}

static int by_weight(const void *left, const void *right)
{
    const struct branch *a = left;
    const struct branch *b = right;
    return a->weight != b->weight ? COMPARE(a->weight, b->weight) : COMPARE(b->begin, a->begin);
}

static void push_branch(struct walk *walk, struct branch branch)
{
    struct sums *sums = walk->is_bottom_up ? &walk->tree.self : &walk->tree.inclusive;
    for (size_t i = branch.begin; i < branch.end; i++)
        branch.weight += sums_row(sums, walk->members.items[i].node)[walk->tree.slot];
    if (branch.weight >= walk->least_weight) {
        vec_push(&walk->pending, branch);
    } else {
        walk->table->omitted_rows++;
        walk->table->omits_branches = true;
    }
}

// Leaves the heaviest of the branches from `first` on top.
static void order_pending(struct walk *walk, size_t first)
{
    if (walk->pending.count > first)
        qsort(walk->pending.items + first, walk->pending.count - first, sizeof(struct branch),
              by_weight);
}

static void push_children(struct walk *walk, uint32_t parent, int depth)
{
    size_t first = walk->pending.count;
    size_t slot = parent == NO_NODE ? 0 : (size_t)parent + 1;
    for (size_t i = walk->first_child[slot]; i < walk->first_child[slot + 1]; i++)
        push_branch(walk, (struct branch){ .begin = i, .end = i + 1, .depth = depth });
    order_pending(walk, first);
}

static void push_callers(struct walk *walk, size_t begin, size_t end, int depth)
{
    struct member *members = walk->members.items;
    for (size_t i = begin; i < end; i++) {
        members[i].group = UINT64_MAX;
        if (members[i].cursor != NO_NODE) {
            struct call_node node = calltree_node(&walk->tree, members[i].cursor);
            members[i].group = (uint64_t)node.outer << 32 | node.inner;
        }
    }
    if (end > begin)
        qsort(members + begin, end - begin, sizeof *members, by_group);
    size_t first = walk->pending.count;
    for (size_t next = begin; begin < end && members[begin].cursor != NO_NODE; begin = next) {
        while (next < end && members[next].group == members[begin].group)
            next++;
        push_branch(walk, (struct branch){ .begin = begin, .end = next, .depth = depth });
    }
    order_pending(walk, first);
}

static void begin_top_down(struct walk *walk)
{
    size_t count = walk->tree.nodes.count;
    walk->first_child = new_array(size_t, count + 2);
    for (uint32_t node = 0; node < count; node++) {
        uint32_t slot = calltree_node(&walk->tree, node).parent + 1; // 0 for a root
        vec_push(&walk->members, (struct member){ node, node, slot });
        walk->first_child[slot + 1]++;
    }
    vec_sort(&walk->members, by_group);
    for (size_t slot = 0; slot <= count; slot++)
        walk->first_child[slot + 1] += walk->first_child[slot];
    push_children(walk, NO_NODE, 0);
}

static void begin_bottom_up(struct walk *walk)
{
    for (uint32_t node = 0; node < walk->tree.nodes.count; node++) {
        if (sums_row(&walk->tree.self, node)[walk->tree.slot])
            vec_push(&walk->members, (struct member){ .node = node, .cursor = node });
    }
    push_callers(walk, 0, walk->members.count, 0);
}

static struct error *list_branch(struct walk *walk, struct branch branch)
{
    struct calltree *tree = &walk->tree;
    struct member *members = walk->members.items;
    uint32_t at = members[branch.begin].cursor;
    struct call_node node = calltree_node(tree, at);
    walk->scratch.count = 0;
    for (size_t i = branch.begin; i < branch.end; i++) {
        sums_add(&walk->scratch, 0, sums_row(&tree->self, members[i].node));
        members[i].cursor = calltree_node(tree, members[i].cursor).parent;
    }
    struct value *figures = tally_fill_keys(&tree->tally, node.outer, node.inner, branch.depth,
                                            walk->table, table_add_row(walk->table));
    vec_push(&walk->row_weights, branch.weight);
    if (walk->is_bottom_up)
        push_callers(walk, branch.begin, branch.end, branch.depth + 1);
    else
        push_children(walk, at, branch.depth + 1);
    return measures_fill(&tree->measures, walk->scratch.items, sums_row(&tree->inclusive, at),
                         figures);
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
    walk.scratch.width = tree->self.width;
    walk.least_weight = (int64_t)(query->least_share * (double)tree->total.items[tree->slot]);
    tally_add_columns(&tree->tally, true, table);
    TRY(measures_add_columns(&tree->measures, tree->total.items, tree->total.items, table));
    if (is_bottom_up)
        begin_bottom_up(&walk);
    else
        begin_top_down(&walk);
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
