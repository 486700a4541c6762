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

struct search {
    struct calltree tree; // for its tally and measures; it has no nodes
    const char *function;
    bool *is_function; // by inner tuple
    struct neighbour_map neighbours;
    struct sums self; // by neighbour
    struct sums inclusive;
    struct sums own_total; // one row
    struct sums total;
};

static void search_deinit(struct search *search)
{
    calltree_deinit(&search->tree);
    free(search->is_function);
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

static bool is_the_function(const struct search *search, uint32_t inner)
{
    const struct tally *tally = &search->tree.tally;
    const struct value *tuple = tuples_at(&tally->inner, inner);
    vec_foreach (key, &tally->keys) {
        if (names_functions(key) && text_equal(tuple[key->position].text, search->function))
            return true;
    }
    return false;
}

// Where a stack meets the function: inner tuples, or NO_TUPLE.
struct meeting {
    uint32_t caller; // of the outermost call
    uint32_t innermost;
    uint32_t callee;
    size_t distance; // from the innermost call to the end of the stack
};

static struct meeting find_meeting(const struct search *search, uint32_t stack)
{
    struct meeting meeting = { NO_TUPLE, NO_TUPLE, NO_TUPLE, 0 };
    bool was_function = false;
    for (struct tally_walk walk = tally_walk(&search->tree.tally, stack); tally_step(&walk);) {
        bool is_function = search->is_function[walk.inner];
        if (is_function || was_function)
            meeting.caller = is_function ? NO_TUPLE : walk.inner;
        if (meeting.innermost == NO_TUPLE) {
            *(is_function ? &meeting.innermost : &meeting.callee) = walk.inner;
            meeting.distance += !is_function;
        }
        was_function = is_function;
    }
    return meeting;
}

static void charge(struct search *search, enum relation relation, uint32_t inner,
                   const struct tally_share *share, bool is_self)
{
    if (inner == NO_TUPLE)
        return;
    struct neighbour neighbour = { relation, share->cell.outer, inner };
    uint32_t row = neighbour_map_position(&search->neighbours, neighbour);
    sums_add(&search->inclusive, row, share->amounts);
    if (is_self)
        sums_add(&search->self, row, share->amounts);
}

// In any metric: a call may be counted though it took no time.
static bool has_cost(const struct tally *tally, const struct tally_share *share)
{
    for (size_t slot = 0; slot < tally->run->metrics.count; slot++) {
        if (share->amounts[slot])
            return true;
    }
    return false;
}

static void charge_shares(void *context, const struct tally_share *shares, size_t count)
{
    struct search *search = context;
    tally_prefetch(&search->tree.tally, shares, count);
    for (const struct tally_share *share = shares; share < shares + count; share++) {
        struct meeting meeting = find_meeting(search, share->cell.stack);
        if (meeting.innermost == NO_TUPLE || !has_cost(&search->tree.tally, share))
            continue;
        charge(search, RELATION_CALLER, meeting.caller, share, meeting.distance == 0);
        charge(search, RELATION_SELF, meeting.innermost, share, meeting.distance == 0);
        charge(search, RELATION_CALLEE, meeting.callee, share, meeting.distance == 1);
        if (meeting.distance == 0)
            sums_add(&search->own_total, 0, share->amounts);
        sums_add(&search->total, 0, share->amounts);
    }
}

static struct error *find_neighbours(struct search *search)
{
    struct tally *tally = &search->tree.tally;
    search->self = search->inclusive = search->own_total = search->total =
        (struct sums){ .width = tally->sums.width };
    search->is_function = new_array(bool, tuples_count(&tally->inner));
    for (uint32_t inner = 0; inner < tuples_count(&tally->inner); inner++)
        search->is_function[inner] = is_the_function(search, inner);
    return tally_stream(tally, charge_shares, search);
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
    TRY(find_neighbours(&search));
    return fill_table(&search, query->view.limit, table);
}
