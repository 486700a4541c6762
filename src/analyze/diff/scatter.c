#include "analyze/diff/scatter.h"

#include <math.h>

#include "analyze/query/tally.h"

static size_t key_count(const struct table *table)
{
    size_t count = 0;
    while (count < table->columns.count && !column_is_figure(&table->columns.items[count]))
        count++;
    return count;
}

// The rows of `sums` are numbered as the tuples of their keys are.
static uint32_t row_with_keys(struct tuples *rows, struct table *sums, const struct value *keys)
{
    struct value kept[MOST_KEYS];
    for (size_t i = 0; i < rows->width; i++)
        kept[i] = table_keep(sums, keys[i]);
    return tuples_add(rows, kept);
}

static struct error *add_rows(struct scatter *scatter, struct query query, struct table *sums)
{
    AUTO_FREE char *by = xasprintf("run,%s", query.view.by);
    AUTO(table_deinit) struct table by_run = { 0 };
    query.view.by = by;
    TRY(query_flat(&query, &by_run));
    if (by_run.columns.count != scatter->width + 1)
        return error_usage("the key run cannot match the rows of different runs");

    AUTO(tuples_deinit) struct tuples rows = { .width = key_count(sums) };
    for (size_t row = 0; row < sums->row_count; row++)
        row_with_keys(&rows, sums, table_row(sums, row));
    for (size_t i = 0; i < by_run.row_count; i++) {
        const struct value *values = table_row(&by_run, i) + 1;
        size_t row = row_with_keys(&rows, sums, values);
        for (size_t column = rows.width; row < sums->row_count && column < scatter->width; column++)
            scatter->squares[row * scatter->width + column] += pow(value_number(values[column]), 2);
    }
    return NULL;
}

static struct error *add_totals(struct scatter *scatter, struct query query,
                                const struct table *sums)
{
    AUTO(table_deinit) struct table by_run = { 0 };
    query.view.by = "run";
    TRY(query_flat(&query, &by_run));
    double *squares = &scatter->squares[scatter->row_count * scatter->width];
    for (size_t column = key_count(sums); column < scatter->width; column++) {
        int found = table_find_column(&by_run, sums->columns.items[column].name);
        for (size_t row = 0; found >= 0 && row < by_run.row_count; row++)
            squares[column] += pow(value_number(table_row(&by_run, row)[found]), 2);
    }
    return NULL;
}

size_t count_repeats(const struct run *run)
{
    run_foreach (recording, &run->recordings) {
        if (recording->ranks <= 1)
            return run->recordings.count - 1;
    }
    return 1;
}

struct error *scatter_init(struct scatter *scatter, const struct query *query, struct table *sums)
{
    if (count_repeats(query->run) < 2)
        return NULL;
    scatter->width = sums->columns.count;
    scatter->row_count = sums->row_count;
    scatter->squares = new_array(double, (scatter->row_count + 1) * scatter->width);
    TRY(add_rows(scatter, *query, sums));
    return add_totals(scatter, *query, sums);
}

void scatter_deinit(struct scatter *scatter)
{
    free(scatter->squares);
}

double scatter_of(const struct scatter *scatter, size_t row, size_t column, double mean,
                  double files)
{
    if (!scatter->squares)
        return 0;
    double squares = scatter->squares[MIN(row, scatter->row_count) * scatter->width + column];
    double excess = squares - files * mean * mean;
    return excess > squares * 1e-12 ? excess : 0; // any less is rounding
}
