#include <math.h>

#include "base/file.h"
#include "base/text.h"
#include "present/grid.h"
#include "present/tries.h"

#define INDENT "   "

static int digits_for(double speedup)
{
    return speedup < 2 ? 2 : speedup < 20;
}

// Rounded outwards, so that it still holds what it held.
static struct figure range_of(const struct try_row *row)
{
    struct figure range = { "" };
    int digits = digits_for(row->speedup);
    double scale = pow(10, digits);
    if (isfinite(row->least_speedup) && !(row->same_code_as && !row->runs))
        snprintf(range.text, sizeof range.text, "%.*f-%.*f", digits,
                 floor(row->least_speedup * scale) / scale, digits,
                 ceil(fmin(row->most_speedup, 1e6) * scale) / scale);
    return range;
}

static struct figure output_of(const struct try_row *row)
{
    struct figure text;
    if (row->output == TRY_OUTPUT_CLOSE)
        snprintf(text.text, sizeof text.text, "close (%.1g)", row->difference);
    else
        snprintf(text.text, sizeof text.text, "%s", try_output_name(row->output));
    return text;
}

static void write_winner(const struct try_row *row, const struct try_row *beaten,
                         const struct terminal *terminal)
{
    AUTO_FREE char *output =
        row->output == TRY_OUTPUT_CLOSE
            ? xasprintf("numbers within %.1g of the same", row->difference)
            : xstrdup(row->output == TRY_OUTPUT_SAME ? "same output" : "output not checked");
    const char *details = strchr(row->how, '\n');
    terminal_paragraph(terminal, STYLE_BOLD, "", "%.*fx faster (%s, tried), %s: %.*s",
                       digits_for(row->speedup), row->speedup, range_of(row).text, output,
                       (int)strcspn(row->how, "\n"), row->how);
    if (beaten)
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT, "That is %.2fx the speed of the above.",
                           row->speedup / beaten->speedup);
    if (row->assumes)
        terminal_paragraph(terminal, STYLE_WARM, INDENT, "It assumes: %s.", row->assumes);
    terminal_listing(terminal, STYLE_PLAIN, INDENT, details ? details + 1 : NULL);
    terminal_newline(terminal);
}

static void write_winners(const struct try_report *report, const struct terminal *terminal)
{
    const struct try_row *best = try_report_best(report);
    const struct try_row *portable = try_report_best_portable(report);
    if (portable)
        write_winner(portable, NULL, terminal);
    if (best && best != portable)
        write_winner(best, portable, terminal);
    if (best)
        return;
    bool has_wrong_gain = false;
    bool have_all_failed = true;
    vec_foreach (row, &report->rows) {
        has_wrong_gain |= row->output == TRY_OUTPUT_DIFFERS;
        have_all_failed &= row->verdict == TRY_FAILED;
    }
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s",
                       !report->rows.count ? "Nothing was tried."
                       : have_all_failed   ? "Nothing could be timed: every candidate failed."
                       : has_wrong_gain    ? "Nothing was shown to be faster with the same output."
                                           : "Nothing was shown to be faster.");
    terminal_newline(terminal);
}

static void add_row(struct grid *grid, const struct try_row *row)
{
    grid->style = row->is_best || row->is_best_portable ? STYLE_BOLD
                  : row->output == TRY_OUTPUT_DIFFERS   ? STYLE_WARM
                  : row->verdict == TRY_FASTER          ? STYLE_PLAIN
                                                        : STYLE_DIM;
    if (isfinite(row->speedup))
        grid_add(grid, "%.*fx", digits_for(row->speedup), row->speedup);
    else
        grid_add(grid, "-");
    grid_add(grid, "%s", range_of(row).text);
    grid_add(grid, "%u", row->runs);
    grid_add(grid, "%s", try_verdict_name(row->verdict));
    grid_add(grid, "%s", output_of(row).text);
    if (row->same_code_as)
        grid_add(grid, "%s (same code as %s)", row->remedy, row->same_code_as);
    else
        grid_add(grid, "%s", row->remedy);
    grid_end_row(grid);
}

static void write_table(const struct try_report *report, const struct terminal *terminal)
{
    if (!report->rows.count)
        return;
    AUTO(strbuf_deinit) struct strbuf baseline = { 0 };
    if (isfinite(report->baseline_rate))
        strbuf_printf(&baseline, ", whose rate is %g", report->baseline_rate);
    else if (isfinite(report->baseline_seconds))
        strbuf_printf(&baseline, ", which takes %s", figure_seconds(report->baseline_seconds).text);
    if (baseline.count)
        strbuf_printf(&baseline, " (the median of %u run%s)", report->baseline_runs,
                      text_plural(report->baseline_runs));
    terminal_paragraph(terminal, STYLE_PLAIN, "",
                       "Tried, in turns with the program as it is%s:", strbuf_text(&baseline));
    AUTO(grid_deinit) struct grid grid = { .alignments = "rlrllL" };
    grid_add_heading(&grid, "speed|range|runs|verdict|output|remedy");
    vec_foreach (row, &report->rows)
        add_row(&grid, row);
    grid_write(&grid, strlen(INDENT), terminal);
}

static void write_changes(const struct try_row *row, const struct terminal *terminal)
{
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_PLAIN, "", "With %s, by one profile of each:", row->remedy);
    AUTO(grid_deinit) struct grid grid = { .alignments = "rrL" };
    grid_add_heading(&grid, "before|after|function");
    vec_foreach (change, &row->functions) {
        grid_add(&grid, "%s", figure_seconds(change->before).text);
        grid_add(&grid, "%s", figure_seconds(change->after).text);
        grid_add(&grid, "%s", change->function);
        grid_end_row(&grid);
    }
    if (row->functions.count)
        grid_write(&grid, strlen(INDENT), terminal);
    else
        terminal_paragraph(terminal, STYLE_PLAIN, INDENT,
                           "No function changed by more than noise.");
    vec_foreach (fix, &row->fixes) {
        AUTO_FREE char *place =
            fix->file ? xasprintf(", %s:%u", path_base(fix->file), fix->line) : xstrdup("");
        if (!text_equal(fix->cause, TRY_BUILD_CAUSE))
            terminal_paragraph(terminal, STYLE_PLAIN, INDENT, "This finding went: %s in %s%s.",
                               fix->cause, fix->function, place);
    }
}

static void write_remarks(const struct try_row *row, const struct terminal *terminal)
{
    if (row->is_profiled)
        write_changes(row, terminal);
    if (row->same_code_as || (!row->problem && !row->detail))
        return;
    terminal_newline(terminal);
    if (row->problem)
        terminal_paragraph(terminal, STYLE_WARM, "", "%s failed: %s.", row->remedy, row->problem);
    else
        terminal_paragraph(terminal, STYLE_WARM, "", "%s changes the output: %s.", row->remedy,
                           row->detail);
    terminal_listing(terminal, STYLE_DIM, INDENT, row->log);
}

void try_report_write_text(const struct try_report *report, const char *path,
                           const struct strset *notes, const struct terminal *terminal)
{
    write_winners(report, terminal);
    write_table(report, terminal);
    vec_foreach (row, &report->rows)
        write_remarks(row, terminal);
    terminal_notes(terminal, notes);
    if (path) {
        terminal_newline(terminal);
        terminal_paragraph(terminal, STYLE_PLAIN, "", "Saved %s.  Next: payoff advise, payoff view",
                           path);
    }
}

void tries_write_text(const struct try_report *report, const struct terminal *terminal)
{
    if (!report->rows.count)
        return;
    terminal_newline(terminal);
    write_winners(report, terminal);
    write_table(report, terminal);
}
