#include "present/diff_output.h"

#include <math.h>

#include "analyze/diff/scatter.h"
#include "base/text.h"
#include "present/json.h"
#include "present/table_text.h"
#include "run/states.h"

// A row with so much of the whole on both sides, and none of its own, only repeats the total.
#define NEARLY_ALL 0.99

#define MOST_WAITING_ROWS 6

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

static void describe_total(const char *name, const struct metric_change *total, struct strbuf *text)
{
    struct change change = total->change;
    struct column column = { .kind = total->kind };
    strbuf_printf(text, "%s went from ", name);
    table_format_value(&column, change_value(total->kind, change.before), text);
    strbuf_puts(text, " to ");
    table_format_value(&column, change_value(total->kind, change.after), text);
    if (change.before > 0)
        strbuf_printf(text, " (%+.1f%%)", 100 * (change.after / change.before - 1));
    strbuf_printf(text, ": %s.", change_verdict(change));
}

static void write_total(const char *name, const struct metric_change *total,
                        const struct terminal *terminal)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    describe_total(name, total, &text);
    terminal_paragraph(terminal, STYLE_PLAIN, "", "%s", strbuf_text(&text));
}

static void write_headline(const struct diff *diff, const struct terminal *terminal)
{
    const struct metric_change *total = &diff->totals.items[diff->main];
    size_t inclusive = diff_with_callees(diff, diff->main);
    size_t callers = 0;
    for (size_t row = 0; row < diff->table.row_count; row++) {
        callers += change_stands(diff_change(diff, row, inclusive)) &&
                   !change_stands(diff_change(diff, row, diff->main));
    }
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    describe_total(total->metric, total, &text);
    if (diff->changed_rows)
        strbuf_printf(&text, " %zu row%s changed.", diff->changed_rows,
                      text_plural(diff->changed_rows));
    else
        strbuf_puts(&text,
                    callers ? " Only totals with callees changed." : " No change in any row.");
    terminal_paragraph(terminal, STYLE_BOLD, "", "In all, %s", strbuf_text(&text));
}

// One metric of a diff, as people see it.
struct summary {
    const struct diff *diff;
    size_t self;
    size_t total; // with callees; the same as `self` if that would add nothing
    struct table table;
};

static void summary_deinit(struct summary *summary)
{
    table_deinit(&summary->table);
}

static void summary_init(struct summary *summary, const struct diff *diff, size_t metric)
{
    static const char *const titles[] = { "before", "after", "change", "total before",
                                          "total after" };
    *summary = (struct summary){ diff, .self = metric, .total = metric };
    size_t inclusive = diff_with_callees(diff, metric);
    for (size_t row = 0; row < diff->table.row_count; row++) {
        struct change self = diff_change(diff, row, metric);
        struct change total = diff_change(diff, row, inclusive);
        if (total.before != self.before || total.after != self.after)
            summary->total = inclusive;
    }
    const struct metric_change *whole = &diff->totals.items[metric];
    for (size_t i = 0; i < (summary->total == metric ? 3 : ARRAY_SIZE(titles)); i++)
        table_add_column(&summary->table,
                         (struct column){ titles[i], whole->kind, .basis = whole->basis });
    table_add_column(&summary->table, (struct column){ .name = "verdict", .is_rigid = true });
    for (size_t i = 0; i < diff->key_count; i++)
        table_add_column(&summary->table, diff->table.columns.items[i]);
}

// A percentage would lend weight to what may be chance, so only a change that stands gets one.
static void add_verdict(struct change change, struct strbuf *text)
{
    strbuf_puts(text, change_verdict(change));
    if (!change_stands(change) || change.before == 0 || change.after == 0)
        return;
    double percent = 100 * fabs(change.after / change.before - 1);
    bool is_nearly_gone = change.after < change.before / 100;
    strbuf_printf(text, " %.*f%%", percent < 10 || is_nearly_gone,
                  is_nearly_gone ? fmin(percent, 99.9) : percent);
}

static int direction(struct change change)
{
    return change_stands(change) ? COMPARE(change.after, change.before) : 0;
}

// The total is named only where it tells another story than the row's own cost.
static struct value verdict_of(struct change self, struct change total, struct table *table)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    if (direction(self) || !direction(total))
        add_verdict(self, &text);
    if (direction(total) && direction(total) != direction(self)) {
        strbuf_join(&text, ", ", "total ");
        add_verdict(total, &text);
    }
    return table_keep(table, value_text(strbuf_text(&text)));
}

// A row with none of this metric itself may be there only for others, which text lacks.
static bool is_worth_a_row(const struct summary *summary, struct change self, struct change total)
{
    struct change whole = summary->diff->totals.items[summary->self].change;
    bool is_all =
        total.before >= NEARLY_ALL * whole.before && total.after >= NEARLY_ALL * whole.after;
    return self.before > 0 || self.after > 0 || (change_stands(total) && !is_all);
}

static void add_summary_row(struct summary *summary, size_t position, bool only_if_changed)
{
    const struct diff *diff = summary->diff;
    enum column_kind kind = diff->totals.items[summary->self].kind;
    struct change self = diff_change(diff, position, summary->self);
    struct change total = diff_change(diff, position, summary->total);
    if (only_if_changed ? !direction(self) && !direction(total)
                        : !is_worth_a_row(summary, self, total))
        return;
    struct value *row = table_add_row(&summary->table);
    *row++ = change_value(kind, self.before);
    *row++ = change_value(kind, self.after);
    *row++ = change_value(kind, self.after - self.before);
    if (summary->total != summary->self) {
        *row++ = change_value(kind, total.before);
        *row++ = change_value(kind, total.after);
    }
    *row++ = verdict_of(self, total, &summary->table);
    memcpy(row, table_row(&diff->table, position), diff->key_count * sizeof *row);
}

static void write_waits(const struct diff *diff, size_t metric, const struct terminal *terminal)
{
    AUTO(summary_deinit) struct summary summary;
    AUTO_VEC struct u32_vec rows = { 0 };
    summary_init(&summary, diff, metric);
    diff_rank(diff, metric, &rows);
    vec_foreach (row, &rows)
        add_summary_row(&summary, *row, true);
    if (!summary.table.row_count)
        return;
    table_limit(&summary.table, MOST_WAITING_ROWS);
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_BOLD, "", "Where waits changed%s:",
                       summary.table.omitted_rows ? " most (--sort wait_time shows all)" : "");
    table_write_text(&summary.table, terminal);
}

void diff_write_text(const struct diff *diff, const struct run *before, const struct run *after,
                     size_t limit, const struct strset *notes, const struct terminal *terminal)
{
    int waits = diff_find_metric(diff, RUN_WAIT_TIME);
    bool adds_waits = waits >= 0 && (size_t)waits != diff->main;
    write_side("Before: ", before, terminal);
    write_side("After:  ", after, terminal);
    write_headline(diff, terminal);
    if (diff->elapsed.metric)
        write_total("Elapsed time", &diff->elapsed, terminal);
    if (adds_waits)
        write_total("Waits", &diff->totals.items[waits], terminal);
    terminal_newline(terminal);

    AUTO(summary_deinit) struct summary summary;
    summary_init(&summary, diff, diff->main);
    for (size_t row = 0; row < diff->table.row_count; row++)
        add_summary_row(&summary, row, false);
    table_limit(&summary.table, limit);
    table_write_text(&summary.table, terminal);
    table_write_footer(&summary.table, terminal);
    if (adds_waits)
        write_waits(diff, (size_t)waits, terminal);
    terminal_notes(terminal, notes);
}

static json_t *json_of_side(const struct run *run)
{
    struct overview overview = overview_of(run);
    json_t *side = json_of_overview(&overview);
    json_object_set_new(side, "repeats", json_integer((json_int_t)count_repeats(run)));
    return side;
}

static void set_overall(json_t *overall, const struct metric_change *total)
{
    struct change change = total->change;
    json_object_set_new(overall, total->metric,
                        json_pack("{so so so so}", "before", json_of_real(change.before), "after",
                                  json_of_real(change.after), "noise", json_of_real(change.noise),
                                  "verdict", json_of_text(change_verdict(change))));
}

static json_t *json_of_overall(const struct diff *diff)
{
    json_t *overall = json_object();
    vec_foreach (total, &diff->totals)
        set_overall(overall, total);
    if (diff->elapsed.metric)
        set_overall(overall, &diff->elapsed);
    return overall;
}

void diff_write_json(const struct diff *diff, const struct run *before, const struct run *after,
                     const struct strset *notes, FILE *stream)
{
    const struct metric_change *total = &diff->totals.items[diff->main];
    json_begin_document(notes, stream);
    json_add_member("before", json_of_side(before), stream);
    json_add_member("after", json_of_side(after), stream);
    json_add_member("runs_before", json_integer((json_int_t)total->runs_before), stream);
    json_add_member("runs_after", json_integer((json_int_t)total->runs_after), stream);
    json_add_member("metric", json_of_text(total->metric), stream);
    json_add_member("verdict", json_of_text(change_verdict(total->change)), stream);
    json_add_member("changed_rows", json_integer((json_int_t)diff->changed_rows), stream);
    json_add_member("overall", json_of_overall(diff), stream);
    json_add_totals(&diff->table, stream);
    json_add_rows("rows", &diff->table, stream);
    json_end_document(stream);
}
