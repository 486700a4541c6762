#include "analyze/function_name.h"
#include "analyze/query/calltree.h"
#include "base/text.h"

enum relation {
    RELATION_CALLER,
    RELATION_SELF,
    RELATION_CALLEE,
};

struct neighbour {
    uint32_t relation;
    uint32_t outer;
    uint32_t inner;
};

MAP_TYPE(neighbour_map, struct neighbour, bool);

// How a node stands to the function.
struct ancestry {
    uint32_t outermost; // the first node above or at it that is the function, or NO_NODE
    uint32_t innermost;
    uint32_t callee; // the node just below the innermost, or NO_NODE
};

struct search {
    struct calltree tree;
    const char *function;
    struct neighbour_map neighbours;
    struct sums self; // by neighbour
    struct sums inclusive;
    struct sums own_total; // one row
    struct sums total;
};

static void search_deinit(struct search *search)
{
    calltree_deinit(&search->tree);
    neighbour_map_deinit(&search->neighbours);
    vec_deinit(&search->self);
    vec_deinit(&search->inclusive);
    vec_deinit(&search->own_total);
    vec_deinit(&search->total);
}

static bool names_functions(const struct tally_key *key)
{
    return key->is_inner && key->key->kind == COLUMN_FUNCTION;
}

static bool is_the_function(const struct search *search, uint32_t node)
{
    const struct tally *tally = &search->tree.tally;
    const struct value *tuple = tuples_at(&tally->inner, calltree_node(&search->tree, node).inner);
    vec_foreach (key, &tally->keys) {
        if (names_functions(key) && text_equal(tuple[key->position].text, search->function))
            return true;
    }
    return false;
}

static void charge(struct search *search, enum relation relation, uint32_t node, uint32_t source,
                   bool is_self)
{
    struct call_node at = calltree_node(&search->tree, node);
    struct neighbour neighbour = { relation, at.outer, at.inner };
    uint32_t row = neighbour_map_position(&search->neighbours, neighbour);
    const int64_t *amounts = sums_row(&search->tree.self, source);
    sums_add(&search->inclusive, row, amounts);
    if (is_self)
        sums_add(&search->self, row, amounts);
}

static void charge_node(struct search *search, uint32_t node, struct ancestry ancestry)
{
    bool is_in_function = ancestry.innermost == node;
    uint32_t caller = calltree_node(&search->tree, ancestry.outermost).parent;
    if (caller != NO_NODE)
        charge(search, RELATION_CALLER, caller, node, is_in_function);
    charge(search, RELATION_SELF, ancestry.innermost, node, is_in_function);
    if (ancestry.callee != NO_NODE)
        charge(search, RELATION_CALLEE, ancestry.callee, node, ancestry.callee == node);
    if (is_in_function)
        sums_add(&search->own_total, 0, sums_row(&search->tree.self, node));
    sums_add(&search->total, 0, sums_row(&search->tree.self, node));
}

// In any metric: a call may be counted though it took no time.
static bool has_own_cost(struct calltree *tree, uint32_t node)
{
    const int64_t *amounts = sums_row(&tree->self, node);
    for (size_t slot = 0; slot < tree->tally.run->metrics.count; slot++) {
        if (amounts[slot])
            return true;
    }
    return false;
}

static void find_neighbours(struct search *search)
{
    struct calltree *tree = &search->tree;
    search->self = search->inclusive = search->own_total = search->total =
        (struct sums){ .width = tree->self.width };
    AUTO_FREE struct ancestry *ancestries = new_array(struct ancestry, tree->nodes.count);
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        uint32_t parent = calltree_node(tree, node).parent;
        struct ancestry ancestry = { NO_NODE, NO_NODE, NO_NODE };
        if (parent != NO_NODE)
            ancestry = ancestries[parent];
        if (is_the_function(search, node))
            ancestry = (struct ancestry){ MIN(ancestry.outermost, node), node, NO_NODE };
        else if (parent != NO_NODE && ancestry.innermost == parent)
            ancestry.callee = node;
        ancestries[node] = ancestry;
        if (ancestry.outermost != NO_NODE && has_own_cost(tree, node))
            charge_node(search, node, ancestry);
    }
}

static int by_relation_then_cost(const void *left, const void *right, void *context)
{
    struct search *search = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    int order =
        COMPARE(search->neighbours.items[a].key.relation, search->neighbours.items[b].key.relation);
    return order
               ?: COMPARE(sums_row(&search->inclusive, b)[search->tree.slot],
                          sums_row(&search->inclusive, a)[search->tree.slot]);
}

// The limit applies to the callers and to the callees, each on their own.
static struct error *fill_table(struct search *search, size_t limit, struct table *table)
{
    static const char *const relations[] = { "caller", "self", "callee" };
    struct calltree *tree = &search->tree;
    table_add_column(table, (struct column){ .name = "relation" });
    tally_add_columns(&tree->tally, false, table);
    TRY(measures_add_columns(&tree->measures, sums_row(&search->own_total, 0),
                             sums_row(&search->total, 0), table));

    AUTO_VEC struct u32_vec order = { 0 };
    for (uint32_t i = 0; i < search->neighbours.count; i++)
        vec_push(&order, i);
    vec_sort_with(&order, by_relation_then_cost, search);
    size_t listed[ARRAY_SIZE(relations)] = { 0 };
    vec_foreach (i, &order) {
        struct neighbour neighbour = search->neighbours.items[*i].key;
        if (limit && listed[neighbour.relation]++ >= limit) {
            table->omitted_rows++;
            continue;
        }
        struct value *row = table_add_row(table);
        *row++ = value_text(relations[neighbour.relation]);
        row = tally_fill_keys(&tree->tally, neighbour.outer, neighbour.inner, -1, table, row);
        TRY(measures_fill(&tree->measures, sums_row(&search->self, *i),
                          sums_row(&search->inclusive, *i), row));
    }
    return NULL;
}

static bool is_plain_name(const struct run *run, const char *name)
{
    run_foreach (function, &run->functions) {
        if (function->name == name)
            return true;
    }
    return false;
}

struct error *query_callers(const struct query *query, const char *function, struct table *table)
{
    AUTO(search_deinit) struct search search = { 0 };
    TRY(function_name_resolve(query->run, function, &search.function));

    // Some key must hold the name, whichever others were asked for.
    const char *key = query_function_key(query->run);
    if (!function_name_is_compiled(query->run, search.function))
        key = "inline";
    else if (query->view.by && is_plain_name(query->run, search.function))
        key = "function";
    AUTO_FREE char *by = query->view.by ? xasprintf("%s,%s", query->view.by, key) : xstrdup(key);
    struct query named = *query;
    named.view.by = by;
    TRY(calltree_init(&search.tree, &named, true));
    find_neighbours(&search);
    return fill_table(&search, query->view.limit, table);
}
