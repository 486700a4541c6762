#include "analyze/ranking.h"

// Rows that may pile up past twice the limit, before those that have lost are cleared away.
#define SLACK 16

static void add_columns(struct ranking *ranking, bool figures)
{
    for (uint32_t column = 0; column < ranking->table->columns.count; column++) {
        if (column_is_figure(&ranking->table->columns.items[column]) == figures)
            vec_push(&ranking->columns, column);
    }
}

void ranking_init(struct ranking *ranking, struct table *table, size_t column, size_t limit)
{
    *ranking = (struct ranking){ .table = table, .limit = limit };
    vec_push(&ranking->columns, (uint32_t)column);
    add_columns(ranking, true);
    add_columns(ranking, false);
}

void ranking_deinit(struct ranking *ranking)
{
    vec_deinit(&ranking->columns);
}

static int compare_rows(const struct ranking *ranking, size_t left, size_t right)
{
    const struct value *a = table_row(ranking->table, left);
    const struct value *b = table_row(ranking->table, right);
    vec_foreach (position, &ranking->columns) {
        if (a[*position].type == b[*position].type && a[*position].integer == b[*position].integer)
            continue;
        int order = value_compare(a[*position], b[*position]);
        if (order)
            return column_is_figure(&ranking->table->columns.items[*position]) ? -order : order;
    }
    return 0;
}

static int by_rank(const void *left, const void *right, void *ranking)
{
    return compare_rows(ranking, *(const uint32_t *)left, *(const uint32_t *)right);
}

void table_sort(struct table *table, size_t column)
{
    AUTO(ranking_deinit) struct ranking ranking;
    ranking_init(&ranking, table, column, 0);
    AUTO_VEC struct u32_vec rows = { 0 };
    for (uint32_t row = 0; row < table->row_count; row++)
        vec_push(&rows, row);
    vec_sort_with(&rows, by_rank, &ranking);
    table_select(table, &rows);
}

bool ranking_turns_away(struct ranking *ranking, struct value figure)
{
    struct table *table = ranking->table;
    uint32_t column = ranking->columns.items[0];
    bool is_out = ranking->is_full && column_is_figure(&table->columns.items[column]) &&
                  value_compare(figure, table_row(table, ranking->limit - 1)[column]) < 0;
    table->omitted_rows += is_out;
    return is_out;
}

void ranking_judge_last_row(struct ranking *ranking)
{
    struct table *table = ranking->table;
    size_t last = table->row_count - 1;
    if (ranking->is_full && compare_rows(ranking, last, ranking->limit - 1) >= 0) {
        table_limit(table, last);
        return;
    }
    struct value *row = table_row(table, last);
    for (size_t i = 0; i < table->columns.count; i++)
        row[i] = table_keep(table, row[i]);
    if (ranking->limit && table->row_count > 2 * ranking->limit + SLACK) {
        table_sort(table, ranking->columns.items[0]);
        table_limit(table, ranking->limit);
        ranking->is_full = true;
    }
}
