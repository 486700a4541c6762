#include "present/counts_output.h"

#include <math.h>

#include "base/text.h"
#include "present/csv.h"
#include "present/json.h"
#include "present/table_text.h"

// What a column of a thread's figures usually needs, and what the others do.
#define THREAD_WIDTH 16
#define OTHER_WIDTH 48
#define MOST_THREAD_COLUMNS 8

// The scopes of one region, or of the program: all its threads together, and then each.
struct block {
    const struct count_scope *scopes;
    size_t count;
};

static struct block block_at(const struct counts *counts, size_t first)
{
    struct block block = { &counts->scopes.items[first], 1 };
    while (first + block.count < counts->scopes.count && block.scopes[block.count].thread)
        block.count++;
    return block;
}

static struct value value_of(double number, const struct count_metric *metric)
{
    bool is_whole = !metric->is_seconds && fabs(number) < 1e18 && number == round(number);
    return is_whole ? value_integer((int64_t)number) : value_real(number);
}

static void add_text_columns(struct table *table, struct block block, size_t threads)
{
    table_add_column(table, (struct column){ .name = threads ? "all" : "value", COLUMN_NUMBER });
    for (size_t i = 1; i <= threads; i++) {
        AUTO_FREE char *title = xasprintf("thread %u", block.scopes[i].thread);
        table_add_column(table, (struct column){ .name = title, COLUMN_NUMBER });
    }
    table_add_column(table, (struct column){ .name = "metric", .is_rigid = true });
    table_add_column(table, (struct column){ .name = "basis", .is_rigid = true });
}

static void describe(const struct count_metric *metric, const struct count_figure *figure,
                     struct strbuf *text)
{
    strbuf_puts(text, basis_name(isnan(figure->mean) ? BASIS_UNKNOWN : metric->basis ?: BASIS_UNKNOWN));
    if (!isnan(figure->mean) && figure->share < 1)
        strbuf_printf(text, ", scaled from %.0f%%", 100 * figure->share);
    if (figure->deviation > 0 && figure->mean != 0)
        strbuf_printf(text, ", +-%.1f%%", 100 * figure->deviation / fabs(figure->mean));
}

static void write_block(const struct counts *counts, struct block block, size_t threads,
                        const struct terminal *terminal)
{
    AUTO(table_deinit) struct table table = { 0 };
    add_text_columns(&table, block, threads);
    for (size_t i = 0; i < counts->metrics.count; i++) {
        const struct count_metric *metric = &counts->metrics.items[i];
        bool was_shown_unknown = block.scopes->region && !metric->basis;
        if (!block.scopes->figures[i].is_present || was_shown_unknown)
            continue;
        struct value *row = table_add_row(&table);
        for (size_t scope = 0; scope <= threads; scope++)
            *row++ = value_of(block.scopes[scope].figures[i].mean, metric);
        AUTO_FREE char *name = xasprintf("%s%s", metric->name, metric->is_seconds ? " (s)" : "");
        AUTO(strbuf_deinit) struct strbuf basis = { 0 };
        describe(metric, &block.scopes->figures[i], &basis);
        row[0] = table_keep(&table, value_text(name));
        row[1] = table_keep(&table, value_text(strbuf_text(&basis)));
    }
    table_write_text(&table, terminal);
}

void counts_write_text(const struct counts *counts, const struct terminal *terminal)
{
    size_t room = (terminal->width - MIN(terminal->width, OTHER_WIDTH)) / THREAD_WIDTH;
    for (size_t first = 0; first < counts->scopes.count;) {
        struct block block = block_at(counts, first);
        size_t threads = block.count - 1;
        size_t shown = threads > 1 ? MIN(threads, MIN(room, MOST_THREAD_COLUMNS)) : 0;
        terminal_newline(terminal);
        if (block.scopes->region)
            terminal_paragraph(terminal, STYLE_BOLD, "", "Region %s", block.scopes->region);
        else if (counts->repeats > 1)
            terminal_paragraph(terminal, STYLE_DIM, "",
                               "Means of %u runs, with their standard deviations.",
                               counts->repeats);
        write_block(counts, block, shown, terminal);
        if (threads > MAX(shown, 1))
            terminal_paragraph(terminal, STYLE_DIM, "",
                               "%zu more thread%s; --csv and --json have all.", threads - shown,
                               text_plural(threads - shown));
        first += block.count;
    }
}

static json_t *json_of_figure(double number, const struct count_metric *metric)
{
    struct value value = value_of(number, metric);
    return value.type == VALUE_INTEGER ? json_integer(value.integer) : json_of_real(number);
}

static json_t *json_of_scope(const struct counts *counts, const struct count_scope *scope)
{
    json_t *object = json_object();
    json_t *deviations = json_object();
    json_t *shares = json_object();
    for (size_t i = 0; i < counts->metrics.count; i++) {
        const struct count_metric *metric = &counts->metrics.items[i];
        const struct count_figure *figure = &scope->figures[i];
        if (!figure->is_present)
            continue;
        json_object_set_new(object, metric->name, json_of_figure(figure->mean, metric));
        if (!isnan(figure->deviation))
            json_object_set_new(deviations, metric->name, json_of_real(figure->deviation));
        if (figure->share < 1)
            json_object_set_new(shares, metric->name, json_of_real(figure->share));
    }
    json_object_set_new(object, "deviation", deviations);
    json_object_set_new(object, "counted_share", shares);
    return object;
}

static json_t *json_of_threads(const struct counts *counts, const struct run *run,
                               struct block block)
{
    json_t *threads = json_array();
    for (size_t i = 1; i < block.count; i++) {
        json_t *thread = json_of_scope(counts, &block.scopes[i]);
        json_object_set_new(thread, "thread", json_integer(block.scopes[i].thread));
        json_object_set_new(thread, "tid",
                            json_integer(run->threads.items[block.scopes[i].thread].tid));
        json_array_append_new(threads, thread);
    }
    return threads;
}

void counts_write_json(const struct counts *counts, const struct run *run, FILE *stream)
{
    json_t *bases = json_object();
    vec_foreach (metric, &counts->metrics)
        json_object_set_new(bases, metric->name,
                            json_string(basis_name(metric->basis ?: BASIS_UNKNOWN)));
    json_add_member("repeats", json_integer(counts->repeats), stream);
    json_add_member("basis", bases, stream);
    json_t *regions = json_array();
    for (size_t first = 0; first < counts->scopes.count;) {
        struct block block = block_at(counts, first);
        json_t *whole = json_of_scope(counts, block.scopes);
        json_t *threads = json_of_threads(counts, run, block);
        if (block.scopes->region) {
            json_object_set_new(whole, "region", json_of_text(block.scopes->region));
            json_object_set_new(whole, "threads", threads);
            json_array_append_new(regions, whole);
        } else {
            json_add_member("totals", whole, stream);
            json_add_member("threads", threads, stream);
        }
        first += block.count;
    }
    json_add_member("regions", regions, stream);
}

void counts_write_csv(const struct counts *counts, FILE *stream)
{
    static const char *const titles[] = { "region",    "thread",        "metric", "value",
                                          "deviation", "counted_share", "basis" };
    AUTO(table_deinit) struct table table = { 0 };
    array_foreach (title, titles)
        table_add_column(&table, (struct column){ .name = *title });
    vec_foreach (scope, &counts->scopes) {
        for (size_t i = 0; i < counts->metrics.count; i++) {
            const struct count_metric *metric = &counts->metrics.items[i];
            const struct count_figure *figure = &scope->figures[i];
            const struct value values[] = {
                value_text(scope->region),
                scope->thread ? value_integer(scope->thread) : (struct value){ 0 },
                value_text(metric->name),
                value_of(figure->mean, metric),
                value_real(figure->deviation),
                value_real(isnan(figure->mean) ? NAN : figure->share),
                value_text(basis_name(metric->basis ?: BASIS_UNKNOWN)),
            };
            if (figure->is_present)
                memcpy(table_add_row(&table), values, sizeof values);
        }
    }
    table_write_csv(&table, stream);
}
