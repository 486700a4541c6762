// The main job: record, then show where the time went and what to do about it.
#include "analyze/query/losses.h"
#include "analyze/query/query.h"
#include "cli/recording.h"
#include "present/findings.h"
#include "present/overview_text.h"
#include "present/table_text.h"
#include "present/why.h"
#include "workflow/try_hint.h"

#define SUMMARY_FINDINGS 3

// Rows below this share would only push the findings off the screen.
#define LEAST_SHARE 0.005

static void drop_small_rows(struct table *table)
{
    const struct column *time = &table->columns.items[table_find_column(table, "time")];
    size_t count = 0;
    while (count < table->row_count &&
           value_number(table_row(table, count)[time - table->columns.items]) >=
               LEAST_SHARE * time->whole)
        count++;
    table->row_count = count;
}

#define TIMES "time,total_time"
#define LOSSES "memory_time,branch_time,fetch_time,core_time,replayed_time"

// Makes one column of words out of those of LOSSES.
static void put_losses_in_words(struct table *table)
{
    int first = table_find_column(table, "memory_time");
    if (first < 0)
        return;
    for (size_t row = 0; row < table->row_count; row++) {
        struct value *losses = table_row(table, row) + first;
        double parts[WHY_PART_COUNT];
        why_part_foreach (part)
            parts[part] = value_number(losses[part]) / value_number(losses[LOSS_REPLAYED]);
        AUTO(strbuf_deinit) struct strbuf words = { 0 };
        why_describe_parts(parts, &words);
        losses[0] = table_keep(table, value_text(words.count ? strbuf_text(&words) : NULL));
    }
    for (size_t i = (size_t)first; i < table->columns.count; i++)
        table->columns.items[i].is_detail = true;
    table->columns.items[first] = (struct column){ .name = "why", .is_optional = true };
}

static struct error *write_view(struct query query, const char *name, const char *metrics,
                                unsigned limit, const struct terminal *terminal)
{
    query.view = (struct view){ .name = name, .metrics = metrics, .limit = limit };
    AUTO(table_deinit) struct table table = { 0 };
    TRY(settings_complete_view(query.settings, &query.view));
    TRY(query_flat(&query, &table));
    drop_small_rows(&table);
    put_losses_in_words(&table);
    if (table.row_count) {
        terminal_newline(terminal);
        table_write_text(&table, terminal);
    }
    return NULL;
}

// Only the built-in settings are read, so that a fault in a .payoffrc cannot spoil a run.
static struct error *write_views(const struct run *run, const struct terminal *terminal)
{
    AUTO(settings_deinit) struct settings settings = { 0 };
    TRY(settings_load_built_in(&settings));
    struct query query = { .run = run, .settings = &settings };
    if (run->processes.count - 1 > 1)
        TRY(write_view(query, "programs", TIMES, 5, terminal));
    TRY(write_view(query, "functions", TIMES "," LOSSES, 8, terminal));
    return write_view(query, "loops", TIMES, 5, terminal);
}

static struct error *summarize(const struct run *run, const char *path,
                               const struct terminal *terminal)
{
    struct overview overview = overview_of(run);
    AUTO(strset_deinit) struct strset notes = { 0 };
    AUTO(advice_deinit) struct advice advice = { 0 };
    overview_add_warnings(run, &notes);
    advice_make(run, &advice, &notes);

    terminal_newline(terminal);
    overview_write_text(&overview, terminal);
    if (overview.samples) {
        AUTO(why_deinit) struct why why;
        why_init(&why, run);
        why_write_summary(&why, terminal);
        TRY(write_views(run, terminal));
        findings_write_text(&advice, SUMMARY_FINDINGS, run->processes.count > 2, terminal);
    }
    terminal_notes(terminal, &notes);
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_PLAIN, "",
                       "Saved %s.  Next: payoff view, payoff why, payoff loops, payoff annotate",
                       path);
    AUTO_FREE char *hint = try_hint(run, &advice);
    if (hint) {
        terminal_write(terminal, STYLE_PLAIN, "To find and prove a gain: ");
        terminal_write(terminal, STYLE_BOLD, hint);
        terminal_newline(terminal);
    }
    return NULL;
}

static struct error *run(struct invocation *call)
{
    return record_then(call, summarize);
}

const struct command run_command = {
    .name = "run",
    .operands = PROGRAM_OPERANDS,
    .summary = "Sample a program, and say where its time goes and what to change",
    .details = "The word run may be left out. " PROGRAM_DETAILS,
    .examples = "payoff ./program input.txt\n"
                "payoff xz -6 -k big.tar\n"
                "payoff run --note 'before the fix' -o before.payoff -- ./program",
    .runs_program = true,
    .run = run,
};
