#include "analyze/query/measures.h"
#include "analyze/query/query.h"
#include "base/progress.h"
#include "base/text.h"

#define CELLS_BETWEEN_UPDATES 4096

struct group {
    uint32_t outer;
    uint32_t inner;
};

MAP_TYPE(group_map, struct group, bool);

struct grouping {
    struct tally tally;
    struct measures measures;
    struct group_map groups;
    struct sums self; // by group
    struct sums inclusive;
    struct sums inclusive_total; // one row: the cells that some group was charged for
    struct sums total;           // one row
    uint32_t *last_cell;         // by inner tuple: the last cell charged to it, counting from 1
};

static void grouping_deinit(struct grouping *grouping)
{
    measures_deinit(&grouping->measures);
    tally_deinit(&grouping->tally);
    group_map_deinit(&grouping->groups);
    vec_deinit(&grouping->self);
    vec_deinit(&grouping->inclusive);
    vec_deinit(&grouping->inclusive_total);
    vec_deinit(&grouping->total);
    free(grouping->last_cell);
}

// An outer key or a filter that looks at the innermost place says nothing about the callers.
static bool has_inclusive(const struct tally *tally)
{
    return !(tally->outer_needs & NEEDS_PLACE);
}

// Returns whether the filter left any of the stack.
static bool charge_callers(struct grouping *grouping, uint32_t cell, const int64_t *amounts)
{
    const struct tally *tally = &grouping->tally;
    const struct run_stack *stacks = tally->run->stacks.items;
    struct tally_cell where = tally->cells.items[cell].key;
    bool is_charged = false;
    for (uint32_t id = where.stack; id; id = stacks[id].caller) {
        size_t count;
        const uint32_t *path = tally_path(tally, stacks[id].frame, &count);
        for (size_t i = 0; i < count; i++) {
            if (path[i] == NO_TUPLE || grouping->last_cell[path[i]] == cell + 1)
                continue;
            grouping->last_cell[path[i]] = cell + 1;
            struct group group = { where.outer, path[i] };
            sums_add(&grouping->inclusive, group_map_position(&grouping->groups, group), amounts);
            is_charged = true;
        }
    }
    return is_charged;
}

static void charge_cell(struct grouping *grouping, uint32_t cell)
{
    struct tally *tally = &grouping->tally;
    struct tally_cell where = tally->cells.items[cell].key;
    const int64_t *amounts = sums_row(&tally->sums, cell);
    struct group group = { where.outer, 0 };
    if (tally->inner.width) {
        size_t count;
        group.inner = tally_path(tally, tally->run->stacks.items[where.stack].frame, &count)[0];
    }
    if (group.inner != NO_TUPLE) {
        sums_add(&grouping->self, group_map_position(&grouping->groups, group), amounts);
        sums_add(&grouping->total, 0, amounts);
    }
    if (!tally->inner.width || (has_inclusive(tally) && charge_callers(grouping, cell, amounts)))
        sums_add(&grouping->inclusive_total, 0, amounts);
}

static void charge_cells(struct grouping *grouping)
{
    const struct tally *tally = &grouping->tally;
    grouping->self = grouping->inclusive = grouping->total = grouping->inclusive_total =
        (struct sums){ .width = tally->sums.width };
    grouping->last_cell = new_array(uint32_t, tally->inner.index.count);
    AUTO(progress_end) struct progress progress = progress_begin("Adding up", tally->cells.count);
    for (uint32_t cell = 0; cell < tally->cells.count; cell++) {
        charge_cell(grouping, cell);
        if (cell % CELLS_BETWEEN_UPDATES == CELLS_BETWEEN_UPDATES - 1)
            progress_add(&progress, CELLS_BETWEEN_UPDATES);
    }
}

static struct error *fill_table(struct grouping *grouping, struct table *table)
{
    tally_add_columns(&grouping->tally, false, table);
    TRY(measures_add_columns(&grouping->measures, sums_row(&grouping->total, 0),
                             sums_row(&grouping->inclusive_total, 0), table));
    struct sums *inclusive = grouping->tally.inner.width ? &grouping->inclusive : &grouping->self;
    vec_reserve(&table->cells, grouping->groups.count * table->columns.count);
    for (size_t i = 0; i < grouping->groups.count; i++) {
        struct group group = grouping->groups.items[i].key;
        struct value *figures = tally_fill_keys(&grouping->tally, group.outer, group.inner, -1,
                                                table, table_add_row(table));
        const int64_t *self = sums_row(&grouping->self, i);
        TRY(measures_fill(&grouping->measures, self, sums_row(inclusive, i), figures));
    }
    return NULL;
}

static const struct tally_key *find_key(const struct tally *tally, const char *title)
{
    vec_foreach (key, &tally->keys) {
        if (text_equal(key->title, title))
            return key;
    }
    return NULL;
}

// Gives the name of the column to sort by.
static struct error *group_into(const struct query *query, struct table *table, const char **sort)
{
    const struct view *view = &query->view;
    AUTO(grouping_deinit) struct grouping grouping = { 0 };
    struct tally_options keys = { view->by ?: "function,module", view->where,
                                  .filters_places = true };
    TRY(tally_init(&grouping.tally, query->run, query->settings, &keys));

    bool sorts_by_key = find_key(&grouping.tally, view->sort);
    struct measure_options figures = {
        .list = view->metrics,
        .sort = sorts_by_key ? NULL : view->sort,
        .has_inclusive = has_inclusive(&grouping.tally),
        .has_count = find_key(&grouping.tally, "event"),
    };
    struct measures *measures = &grouping.measures;
    TRY(measures_init(measures, &grouping.tally, query->settings, &figures));
    charge_cells(&grouping);
    *sort = strset_intern(&table->strings,
                          sorts_by_key ? view->sort : measures->names.items[measures->main]);
    return fill_table(&grouping, table);
}

struct error *query_flat(const struct query *query, struct table *table)
{
    const char *sort;
    TRY(group_into(query, table, &sort));
    table_sort(table, (size_t)table_find_column(table, sort));
    table_limit(table, query->view.limit);
    return NULL;
}
