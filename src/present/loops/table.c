// A row for each loop, for CSV.
#include <math.h>

#include "present/loops/view.h"

// Makes the columns from a first, blank row, so that a name and its value stay together.
struct row_builder {
    struct table *table;
    VEC(struct value) values;
};

static void put(struct row_builder *row, const char *name, enum column_kind kind,
                struct value value)
{
    if (row->values.count == row->table->columns.count)
        table_add_column(row->table, (struct column){ .name = name, .kind = kind });
    vec_push(&row->values, value);
}

static void put_text(struct row_builder *row, const char *name, const char *text)
{
    put(row, name, COLUMN_PLAIN, value_text(text));
}

static void put_real(struct row_builder *row, const char *name, double real)
{
    put(row, name, COLUMN_NUMBER, value_real(round(real * 1e6) / 1e6));
}

static void put_integer(struct row_builder *row, const char *name, bool is_known, int64_t integer)
{
    put(row, name, COLUMN_PLAIN, is_known ? value_integer(integer) : (struct value){ 0 });
}

static void put_place(struct row_builder *row, const struct run *run,
                      const struct studied_loop *loop)
{
    const struct run_function *function = &run->functions.items[loop->row->function];
    put_text(row, "function", function->name);
    put_text(row, "module", run_module_name(run, function->module));
    put_text(row, "file", run->files.items[loop->place.file].path);
    put_integer(row, "line", loop->place.line, loop->place.line);
    put(row, "address", COLUMN_ADDRESS, value_integer((int64_t)loop->row->address));
    put_integer(row, "innermost", true, loop->row->is_innermost);
    put_text(row, "part", loop_part_name(loop->part));
    put_real(row, "time", loop->time);
    put_real(row, "share", loop->share);
}

static void put_estimate(struct row_builder *row, const struct studied_loop *loop)
{
    const struct model_estimate *estimate = studied_loop_estimate(loop);
    put_real(row, "cycles", estimate ? estimate->cycles : NAN);
    put_text(row, "bound", estimate ? model_bound_name(estimate->bound) : NULL);
    put_integer(row, "is_lower_bound", estimate, estimate && estimate->unknown.count);
    put_integer(row, "is_noisy", estimate, estimate && estimate->is_noisy);
    for (enum model_bound bound = 0; bound < MODEL_BOUND_COUNT; bound++)
        put_real(row, model_bound_name(bound), estimate ? estimate->bounds[bound] : NAN);
    for (enum what_if change = 0; change < WHAT_IF_COUNT; change++) {
        AUTO_FREE char *name = xasprintf("speedup_%s", what_if_name(change));
        put_real(row, name, studied_loop_gain(loop, change));
    }
}

static void put_metrics(struct row_builder *row, const struct loop_study *study,
                        const struct studied_loop *loop)
{
    const struct model_mix *mix = loop->model ? &model_main_path(loop->model)->mix : NULL;
    put_real(row, "vector_ratio", mix ? model_vector_ratio(&mix->all) : NAN);
    put_real(row, "vector_efficiency",
             mix && study->vector_bytes ? model_vector_efficiency(&mix->all, study->vector_bytes)
                                        : NAN);
    for (const struct mix_count *count = mix_counts; count->name; count++)
        put_integer(row, count->name, mix, mix ? mix_count_in(count, mix) : 0);
    put_integer(row, "elements", mix, loop->elements);
    put_real(row, "path_count", mix ? loop->model->path_count : NAN);
}

static void build_row(struct row_builder *row, const struct loops_view *view,
                      const struct studied_loop *loop)
{
    row->values.count = 0;
    put_place(row, view->study->run, loop);
    put_estimate(row, loop);
    put_real(row, "measured_cycles", measured_cycles(&loop->measured));
    put_text(row, "side", limiting_side_name(measured_verdict(&loop->measured).side));
    put_metrics(row, view->study, loop);
    if (view->clusters)
        put_integer(row, "cluster", loop->cluster, loop->cluster);
}

void loops_tabulate(const struct loops_view *view, struct table *table)
{
    struct row_builder row = { .table = table };
    build_row(&row, view, &(struct studied_loop){ .row = view->study->run->loops.items });
    size_t count = loops_view_count(view);
    for (size_t i = 0; i < count; i++) {
        build_row(&row, view, &view->study->loops.items[i]);
        memcpy(table_add_row(table), row.values.items, row.values.count * sizeof *row.values.items);
    }
    vec_deinit(&row.values);
}
