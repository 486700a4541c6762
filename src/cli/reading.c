#include "cli/reading.h"

#include "analyze/job.h"
#include "base/progress.h"
#include "base/text.h"
#include "present/csv.h"
#include "present/json.h"
#include "present/overview_text.h"
#include "present/simulation_text.h"
#include "present/table_text.h"
#include "run/paths.h"

struct error *format_check(const char *format, const char *choices, bool has_json_or_csv)
{
    if (!format)
        return NULL;
    if (has_json_or_csv)
        return error_usage("--format goes with neither --json nor --csv. Give just one");
    AUTO_FREE char *copy = xstrdup(choices);
    for (char *rest = copy; rest;) {
        if (text_equal(strsep(&rest, "|"), format))
            return NULL;
    }
    return error_usage("--format is %s, not '%s'. For JSON, use --json", choices, format);
}

struct error *output_begin(struct output *output)
{
    if (output->is_json && output->is_csv)
        return error_usage("choose --json or --csv, not both");
    output->terminal = text_equal(output->format, "markdown") ? terminal_for_markdown(stdout)
                                                              : terminal_on(stdout);
    progress_enable();
    return NULL;
}

void output_deinit(struct output *output)
{
    strset_deinit(&output->notes);
}

void output_open(const struct output *output, const struct run *run)
{
    if (output->is_json)
        json_begin_document(&output->notes, output->terminal.stream);
    if (!run)
        return;
    struct overview overview = overview_of(run);
    if (output->is_json)
        json_add_member("run", json_of_overview(&overview), output->terminal.stream);
    else
        overview_write_text(&overview, &output->terminal);
}

void output_close(const struct output *output)
{
    if (output->is_json)
        json_end_document(output->terminal.stream);
    else
        terminal_notes(&output->terminal, &output->notes);
}

void output_notes_apart(const struct output *output)
{
    fflush(output->terminal.stream);
    struct terminal errors = terminal_on(stderr);
    terminal_notes(&errors, &output->notes);
}

void output_csv(const struct output *output, const struct table *table)
{
    table_write_csv(table, output->terminal.stream);
    output_notes_apart(output);
}

static bool has_simulated_column(const struct table *table)
{
    vec_foreach (column, &table->columns) {
        if (!column->is_detail &&
            (column->basis == BASIS_SIMULATED || column->basis == BASIS_WINDOWED))
            return true;
    }
    return false;
}

void output_table(const struct output *output, const struct run *run, const struct table *table)
{
    if (output->is_csv) {
        output_csv(output, table);
        return;
    }
    output_open(output, run);
    if (output->is_json) {
        json_add_totals(table, output->terminal.stream);
        json_add_rows("rows", table, output->terminal.stream);
        if (table->remarks.strings.count)
            json_add_member("remarks", json_of_strings(&table->remarks.strings),
                            output->terminal.stream);
    } else {
        if (run && has_simulated_column(table))
            simulation_write_hardware(run, &output->terminal);
        if (run)
            terminal_newline(&output->terminal);
        table_write_text(table, &output->terminal);
        table_write_footer(table, &output->terminal);
    }
    output_close(output);
}

struct error *complete_view(const struct settings *settings, const struct output *output,
                            bool has_limit, unsigned usual_limit, struct view *view)
{
    unsigned given_limit = view->limit;
    TRY(settings_complete_view(settings, view));
    if (has_limit || !output_is_text(output))
        view->limit = given_limit;
    else if (!view->limit)
        view->limit = usual_limit;
    return NULL;
}

static struct error *load(const struct string_vec *arguments, bool may_fold, struct strset *notes,
                          struct run **result)
{
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec paths = { 0 };
    TRY(run_paths_expand(arguments, &arena, &paths));
    TRY(may_fold ? job_load_folded(&paths, notes, result) : job_load(&paths, notes, result));
    overview_add_warnings(*result, notes);
    return NULL;
}

struct error *load_runs(const struct string_vec *arguments, struct strset *notes,
                        struct run **result)
{
    return load(arguments, false, notes, result);
}

struct error *load_runs_folded(const struct string_vec *arguments, struct strset *notes,
                               struct run **result)
{
    return load(arguments, true, notes, result);
}

void notes_add_side(struct strset *notes, const char *side, const struct strset *warnings)
{
    vec_foreach (warning, &warnings->strings)
        strset_printf(notes, "%s: %s", side, *warning);
}

struct error *load_side(const char *argument, struct strset *notes, struct run **run)
{
    AUTO(strset_deinit) struct strset warnings = { 0 };
    TRY(load_runs(&(struct string_vec){ .items = &argument, .count = 1 }, &warnings, run));
    notes_add_side(notes, argument, &warnings);
    return NULL;
}
