#include "present/diff_output.h"

#include <math.h>

#include "analyze/diff/scatter.h"
#include "base/text.h"
#include "present/json.h"
#include "present/table_text.h"

static void write_side(const char *lead, const struct run *run, const struct terminal *terminal)
{
    const struct run_recording *first = &run->recordings.items[1];
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    if (count_repeats(run) > 1)
        strbuf_printf(&text, "the mean of %zu runs, from ", count_repeats(run));
    else if (run->parts.count - 1 > 1)
        strbuf_printf(&text, "the sum of %zu ranks, from ", run->parts.count - 1);
    strbuf_puts(&text, run->parts.items[1].path);
    if (first->label)
        strbuf_printf(&text, " (%s)", first->label);
    terminal_paragraph(terminal, STYLE_PLAIN, lead, "%s: %s", strbuf_text(&text), first->command);
}

static void write_total(const struct diff *diff, const struct terminal *terminal)
{
    const struct metric_change *total = &diff->totals.items[diff->main];
    struct change change = total->change;
    struct column column = { .kind = total->kind };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    strbuf_printf(&text, "In all, %s went from ", total->metric);
    table_format_value(&column, change_value(total->kind, change.before), &text);
    strbuf_puts(&text, " to ");
    table_format_value(&column, change_value(total->kind, change.after), &text);
    if (change.before > 0)
        strbuf_printf(&text, " (%+.1f%%)", 100 * (change.after / change.before - 1));
    strbuf_printf(&text, ": %s. ", change_verdict(change));
    if (diff->changed_rows)
        strbuf_printf(&text, "%zu row%s changed.", diff->changed_rows,
                      text_plural(diff->changed_rows));
    else
        strbuf_puts(&text, "No change in any row.");
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s", strbuf_text(&text));
}

// The columns that people see, with short titles.
static void add_summary_columns(const struct diff *diff, struct table *summary)
{
    static const char *const titles[] = { "before", "after", "change" };
    const struct column *columns = diff->table.columns.items;
    for (size_t i = 0; i < ARRAY_SIZE(titles); i++) {
        struct column column = columns[diff_main_column(diff) + i];
        column.name = titles[i];
        table_add_column(summary, column);
    }
    table_add_column(summary, (struct column){ .name = "verdict", .is_rigid = true });
    for (size_t i = 0; i < diff->key_count; i++)
        table_add_column(summary, columns[i]);
}

// A percentage would lend weight to what may be chance, so only a change that stands gets one.
static struct value verdict_of(struct change change, struct table *summary)
{
    const char *verdict = change_verdict(change);
    if (!change_stands(change) || change.before == 0 || change.after == 0)
        return value_text(verdict);
    double percent = 100 * fabs(change.after / change.before - 1);
    return value_text(
        strset_printf(&summary->strings, "%s %.*f%%", verdict, percent < 10, percent));
}

// A row that costs nothing on either side is there for its other metrics, which text lacks.
static void summarize(const struct diff *diff, size_t limit, struct table *summary)
{
    add_summary_columns(diff, summary);
    for (size_t i = 0; i < diff->table.row_count; i++) {
        struct change change = diff->changes.items[i];
        if (change.before == 0 && change.after == 0)
            continue;
        const struct value *cells = table_row(&diff->table, i);
        struct value *row = table_add_row(summary);
        row = mempcpy(row, &cells[diff_main_column(diff)], DIFF_COLUMNS_PER_METRIC * sizeof *row);
        *row++ = verdict_of(change, summary);
        memcpy(row, cells, diff->key_count * sizeof *row);
    }
    table_limit(summary, limit);
}

void diff_write_text(const struct diff *diff, const struct run *before, const struct run *after,
                     size_t limit, const struct strset *notes, const struct terminal *terminal)
{
    AUTO(table_deinit) struct table summary = { 0 };
    summarize(diff, limit, &summary);
    write_side("Before: ", before, terminal);
    write_side("After:  ", after, terminal);
    write_total(diff, terminal);
    terminal_newline(terminal);
    table_write_text(&summary, terminal);
    table_write_footer(&summary, terminal);
    terminal_notes(terminal, notes);
}

void diff_write_json(const struct diff *diff, const struct run *before, const struct run *after,
                     const struct strset *notes, FILE *stream)
{
    struct overview overviews[] = { overview_of(before), overview_of(after) };
    const struct metric_change *total = &diff->totals.items[diff->main];
    json_begin_document(notes, stream);
    json_add_member("before", json_of_overview(&overviews[0]), stream);
    json_add_member("after", json_of_overview(&overviews[1]), stream);
    json_add_member("metric", json_of_text(total->metric), stream);
    json_add_member("verdict", json_of_text(change_verdict(total->change)), stream);
    json_add_member("changed_rows", json_integer((json_int_t)diff->changed_rows), stream);
    json_add_totals(&diff->table, stream);
    json_add_rows("rows", &diff->table, stream);
    json_end_document(stream);
}
