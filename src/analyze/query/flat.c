// Groups one outer tuple at a time, so that only the rows that are kept need memory, however many
// values a key such as `addr` has.
#include "analyze/query/function_totals.h"
#include "analyze/query/inlined_parts.h"
#include "analyze/query/measures.h"
#include "analyze/query/query.h"
#include "analyze/query/share_lists.h"
#include "analyze/ranking.h"
#include "base/progress.h"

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
    uint64_t *last_share; // that was charged to it, counting from 1
    uint64_t share_count;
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
    free(grouping->last_share);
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
    struct value main;
    TRY(measures_fill_main(&grouping->measures, self, inclusive, &main));
    if (ranking_turns_away(&grouping->ranking, main))
        return NULL;
    struct value *row = table_add_row(grouping->ranking.table);
    struct value *figures = tally_fill_keys(&grouping->tally, outer, inner, -1, NULL, row);
    TRY(measures_fill(&grouping->measures, self, inclusive, figures));
    ranking_judge_last_row(&grouping->ranking);
    return NULL;
}

// With no inner key, each cell is a row.
static struct error *list_cells(struct grouping *grouping)
{
    TRY(tally_add_up(&grouping->tally));
    grouping->progress = progress_begin("Adding up", tally_cell_count(&grouping->tally));
    for (uint32_t cell = 0; cell < tally_cell_count(&grouping->tally); cell++) {
        const int64_t *amounts = sums_row(&grouping->tally.sums, cell);
        sums_add(&grouping->totals, SELF_TOTAL, amounts);
        sums_add(&grouping->totals, INCLUSIVE_TOTAL, amounts);
        TRY(add_row(grouping, cell, 0, amounts, amounts));
        progress_add(&grouping->progress, 1);
    }
    return NULL;
}

static void charge_self(struct grouping *grouping, const struct tally_share *share)
{
    uint32_t frame = grouping->tally.stacks[share->cell.stack].frame;
    size_t count;
    uint32_t inner = *tally_path(&grouping->tally, frame, &count);
    if (inner == NO_TUPLE)
        return;
    sums_add(&grouping->self, inner, share->amounts);
    sums_add(&grouping->totals, SELF_TOTAL, share->amounts);
    if (grouping->frame_costs)
        grouping->frame_costs[frame] += share->amounts[measures_main_slot(&grouping->measures)];
}

// Returns whether the filter left any of the stack. A tuple that the share has reached before gets
// nothing more, and that without a branch, which recursion would often have mispredicted.
static bool charge_inclusive(struct grouping *grouping, const struct tally_share *share)
{
    size_t width = grouping->inclusive.width;
    uint64_t number = ++grouping->share_count;
    uint32_t *charged = grouping->charged.items + grouping->charged.count;
    bool is_charged = false;
    struct tally_walk walk = tally_walk(&grouping->tally, share->cell.stack);
    for (bool goes_on = true; goes_on && tally_step(&walk); goes_on = grouping->has_inclusive) {
        if (walk.inner == NO_TUPLE)
            continue;
        uint64_t last = grouping->last_share[walk.inner];
        grouping->last_share[walk.inner] = number;
        *charged = walk.inner;
        charged += !last;
        int64_t mask = -(int64_t)(last != number);
        int64_t *sums = &grouping->inclusive.items[walk.inner * width];
        sums[0] += share->amounts[0] & mask; // every run has these two
        sums[1] += share->amounts[1] & mask;
        for (size_t i = 2; i < width; i++)
            sums[i] += share->amounts[i] & mask;
        is_charged = true;
    }
    grouping->charged.count = (size_t)(charged - grouping->charged.items);
    return is_charged;
}

static void charge_shares(void *context, const struct tally_share *shares, size_t count)
{
    struct grouping *grouping = context;
    if (grouping->has_inclusive)
        tally_prefetch(&grouping->tally, shares, count);
    for (const struct tally_share *share = shares; share < shares + count; share++) {
        charge_self(grouping, share);
        if (charge_inclusive(grouping, share))
            sums_add(&grouping->totals, INCLUSIVE_TOTAL, share->amounts);
    }
}

// For when the inclusive costs are known already.
static void charge_selves(void *context, const struct tally_share *shares, size_t count)
{
    struct grouping *grouping = context;
    for (const struct tally_share *share = shares; share < shares + count; share++) {
        charge_self(grouping, share);
        sums_add(&grouping->totals, INCLUSIVE_TOTAL, share->amounts);
    }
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
        grouping->last_share[inner] = 0;
    }
    return NULL;
}

static struct error *list_each_outer(struct grouping *grouping)
{
    struct tally *tally = &grouping->tally;
    AUTO(share_lists_deinit) struct share_lists lists = { .amounts.width = tally->sums.width };
    TRY(tally_stream(tally, share_lists_add, &lists));
    hash_index_deinit(&tally->outer.index);
    grouping->progress = progress_begin("Adding up", lists.firsts.count);
    for (uint32_t outer = 0; outer < lists.firsts.count; outer++) {
        share_lists_visit(&lists, outer, charge_shares, grouping);
        TRY(list_charged(grouping, outer));
        progress_add(&grouping->progress, 1);
    }
    return NULL;
}

static struct error *list_groups(struct grouping *grouping)
{
    struct tally *tally = &grouping->tally;
    grouping->last_share = new_array(uint64_t, tuples_count(&tally->inner));
    vec_reserve(&grouping->charged, tuples_count(&tally->inner) + 1);
    sums_row(&grouping->inclusive, tuples_count(&tally->inner));
    bool is_stored = function_totals_fill(tally, &grouping->inclusive, &grouping->charged);
    if (grouping->has_inclusive && !is_stored)
        TRY(tally_unfold(tally));
    if (tally->outer.width)
        return list_each_outer(grouping);
    TRY(tally_stream(tally, is_stored ? charge_selves : charge_shares, grouping));
    return list_charged(grouping, 0);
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
    TRY(tally_prepare(tally, query->run, query->settings, &keys));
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
