// Groups one outer tuple at a time, so that only the rows that are kept need memory, however many
// values a key such as `addr` has.
#include "analyze/query/inlined_parts.h"
#include "analyze/query/measures.h"
#include "analyze/query/query.h"
#include "analyze/ranking.h"
#include "base/progress.h"

#define CELLS_BETWEEN_UPDATES 4096
#define NO_CELL UINT32_MAX

struct grouping {
    struct tally tally;
    struct measures measures;
    struct ranking ranking;
    struct progress progress;
    bool has_inclusive;
    bool skips_zeros;
    struct sums totals;   // the self costs of all rows, and then the inclusive
    int64_t *frame_costs; // their own, in the main metric; only if the keys are the usual ones

    // These are for the current outer tuple.
    struct u32_vec charged; // the inner tuples
    struct sums self;       // by inner tuple, as are the next two
    struct sums inclusive;
    uint32_t *last_cell; // that was charged to it, counting from 1
};

enum {
    SELF_TOTAL,
    INCLUSIVE_TOTAL,
};

static void grouping_deinit(struct grouping *grouping)
{
    progress_end(&grouping->progress);
    ranking_deinit(&grouping->ranking);
    measures_deinit(&grouping->measures);
    tally_deinit(&grouping->tally);
    vec_deinit(&grouping->totals);
    vec_deinit(&grouping->charged);
    vec_deinit(&grouping->self);
    vec_deinit(&grouping->inclusive);
    free(grouping->last_cell);
    free(grouping->frame_costs);
}

// An outer key or a filter that looks at the innermost place says nothing about the callers, and
// the rows of whole stacks have none.
static bool has_inclusive(const struct tally *tally)
{
    vec_foreach (key, &tally->keys) {
        if (key->key->needs & NEEDS_STACK)
            return false;
    }
    return !(tally->outer_needs & NEEDS_PLACE);
}

static struct error *add_row(struct grouping *grouping, uint32_t outer, uint32_t inner,
                             const int64_t *self, const int64_t *inclusive)
{
    if (grouping->skips_zeros && measures_are_zero(&grouping->measures, self, inclusive))
        return NULL;
    struct value *row = table_add_row(grouping->ranking.table);
    struct value *figures = tally_fill_keys(&grouping->tally, outer, inner, -1, NULL, row);
    TRY(measures_fill(&grouping->measures, self, inclusive, figures));
    ranking_judge_last_row(&grouping->ranking);
    return NULL;
}

static void count_cell(struct grouping *grouping, uint32_t cell)
{
    if (cell % CELLS_BETWEEN_UPDATES == CELLS_BETWEEN_UPDATES - 1)
        progress_add(&grouping->progress, CELLS_BETWEEN_UPDATES);
}

// With no inner key, each cell is a row.
static struct error *list_cells(struct grouping *grouping)
{
    for (uint32_t cell = 0; cell < tally_cell_count(&grouping->tally); cell++) {
        const int64_t *amounts = sums_row(&grouping->tally.sums, cell);
        sums_add(&grouping->totals, SELF_TOTAL, amounts);
        sums_add(&grouping->totals, INCLUSIVE_TOTAL, amounts);
        TRY(add_row(grouping, cell, 0, amounts, amounts));
        count_cell(grouping, cell);
    }
    return NULL;
}

// Returns whether the filter left any of the frame.
static bool charge_path(struct grouping *grouping, const uint32_t *path, size_t count,
                        uint32_t cell, const int64_t *amounts)
{
    bool is_charged = false;
    for (const uint32_t *inner = path; inner < path + count; inner++) {
        if (*inner == NO_TUPLE || grouping->last_cell[*inner] == cell + 1)
            continue;
        if (!grouping->last_cell[*inner])
            vec_push(&grouping->charged, *inner);
        grouping->last_cell[*inner] = cell + 1;
        sums_add(&grouping->inclusive, *inner, amounts);
        is_charged = true;
    }
    return is_charged;
}

static void charge_cell(struct grouping *grouping, uint32_t cell)
{
    struct tally *tally = &grouping->tally;
    const struct run_stack *stacks = tally->run->stacks.items;
    const int64_t *amounts = sums_row(&tally->sums, cell);
    uint32_t id = tally->cells.items[cell].key.stack;
    size_t count;
    const uint32_t *path = tally_path(tally, stacks[id].frame, &count);
    if (path[0] != NO_TUPLE) {
        sums_add(&grouping->self, path[0], amounts);
        sums_add(&grouping->totals, SELF_TOTAL, amounts);
        if (grouping->frame_costs)
            grouping->frame_costs[stacks[id].frame] +=
                amounts[measures_main_slot(&grouping->measures)];
    }
    bool is_charged =
        charge_path(grouping, path, grouping->has_inclusive ? count : 1, cell, amounts);
    while (grouping->has_inclusive && (id = stacks[id].caller)) {
        path = tally_path(tally, stacks[id].frame, &count);
        is_charged |= charge_path(grouping, path, count, cell, amounts);
    }
    if (is_charged)
        sums_add(&grouping->totals, INCLUSIVE_TOTAL, amounts);
    count_cell(grouping, cell);
}

// Leaves nothing charged.
static struct error *list_charged(struct grouping *grouping, uint32_t outer)
{
    while (grouping->charged.count) {
        uint32_t inner = vec_pop(&grouping->charged);
        int64_t *self = sums_row(&grouping->self, inner);
        int64_t *inclusive = sums_row(&grouping->inclusive, inner);
        TRY(add_row(grouping, outer, inner, self, inclusive));
        memset(self, 0, grouping->self.width * sizeof *self);
        memset(inclusive, 0, grouping->self.width * sizeof *self);
        grouping->last_cell[inner] = 0;
    }
    return NULL;
}

static struct error *list_groups(struct grouping *grouping)
{
    const struct tally *tally = &grouping->tally;
    grouping->last_cell = new_array(uint32_t, tuples_count(&tally->inner));

    // The cells of each outer tuple, as a linked list.
    size_t outers = tuples_count(&tally->outer);
    AUTO_FREE uint32_t *first = memset(new_array(uint32_t, outers), 0xff, outers * sizeof *first);
    AUTO_FREE uint32_t *next = new_array(uint32_t, tally->cells.count);
    for (uint32_t cell = (uint32_t)tally->cells.count; cell-- > 0;) {
        uint32_t outer = tally->cells.items[cell].key.outer;
        next[cell] = first[outer];
        first[outer] = cell;
    }
    for (uint32_t outer = 0; outer < outers; outer++) {
        for (uint32_t cell = first[outer]; cell != NO_CELL; cell = next[cell])
            charge_cell(grouping, cell);
        TRY(list_charged(grouping, outer));
    }
    return NULL;
}

static struct error *begin(struct grouping *grouping, const struct query *query,
                           struct table *table)
{
    const struct view *view = &query->view;
    struct tally *tally = &grouping->tally;
    AUTO_FREE char *usual = xasprintf("%s,module", query_function_key(query->run));
    struct tally_options keys = { view->by ?: usual,
                                  view->where,
                                  .filters_places = true,
                                  .also_where = view->also_where,
                                  .wants_losses = view->metrics || view->sort,
                                  .counts_kinds = true };
    TRY(tally_init(tally, query->run, query->settings, &keys));
    grouping->has_inclusive = has_inclusive(tally);
    grouping->skips_zeros = query->skips_zeros;
    grouping->self.width = grouping->inclusive.width = grouping->totals.width = tally->sums.width;

    const struct tally_key *sort_key = view->sort ? tally_find_key(tally, view->sort) : NULL;
    struct measure_options figures = {
        .list = view->metrics,
        .sort = sort_key ? NULL : view->sort,
        .has_inclusive = grouping->has_inclusive,
        .has_count = tally_find_key(tally, "event"),
    };
    struct measures *measures = &grouping->measures;
    TRY(measures_init(measures, tally, query->settings, &figures));
    tally_add_columns(tally, false, table);
    TRY(measures_add_columns(measures, tally->whole.items, tally->whole.items, table));
    for (size_t i = 0; query->holders && i < table->columns.count; i++) {
        size_t first = tally->keys.count;
        vec_push(query->holders, i < first ? 0 : measures_count_holders(measures, i - first));
    }
    const char *sort = sort_key ? sort_key->title : measures->names.items[measures->main];
    ranking_init(&grouping->ranking, table, (size_t)table_find_column(table, sort), view->limit);
    grouping->progress = progress_begin("Adding up", tally_cell_count(tally));
    return NULL;
}

static struct error *set_totals(struct grouping *grouping, struct table *table)
{
    AUTO_FREE struct value *totals = new_array(struct value, table->columns.count);
    const int64_t *inclusive = sums_row(&grouping->totals, INCLUSIVE_TOTAL);
    size_t keys = grouping->tally.keys.count;
    TRY(measures_fill(&grouping->measures, sums_row(&grouping->totals, SELF_TOTAL), inclusive,
                      totals + keys));
    for (size_t i = keys; i < table->columns.count; i++)
        table->columns.items[i].total = totals[i];
    return NULL;
}

// The tally may be large, so it is freed before the rows are put in order.
static struct error *group_into(const struct query *query, struct table *table, size_t *sort)
{
    AUTO(grouping_deinit) struct grouping grouping = { 0 };
    TRY(begin(&grouping, query, table));
    *sort = grouping.ranking.columns.items[0];
    if (!query->view.by)
        grouping.frame_costs = new_array(int64_t, query->run->frames.count);
    TRY(grouping.tally.inner.width ? list_groups(&grouping) : list_cells(&grouping));
    int64_t whole = grouping.tally.whole.items[measures_main_slot(&grouping.measures)];
    if (grouping.frame_costs && whole)
        inlined_parts_explain(query->run, grouping.frame_costs, whole, table);
    return set_totals(&grouping, table);
}

struct error *query_flat(const struct query *query, struct table *table)
{
    size_t sort;
    TRY(group_into(query, table, &sort));
    table_sort(table, sort);
    table_limit(table, query->view.limit);
    return NULL;
}
