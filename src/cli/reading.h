// What the commands that read runs share: their output options, and loading what they read.
#pragma once

#include "analyze/hiding.h"
#include "analyze/query/query.h"
#include "cli/options.h"
#include "present/terminal.h"

#define RUN_DETAILS                                                                       \
    "RUN is a run file, several, or a folder of them; left out, it is the newest in the " \
    "current folder."

// What text shows unless --limit says otherwise.
#define USUAL_ROWS 25

struct output {
    bool is_json;
    bool is_csv;
    const char *format; // of --format, or NULL
    struct strset notes;
    struct terminal terminal; // has the stream, for every format
};

// clang-format off
#define JSON_OPTION(output) { "--json", NULL, "Write JSON", .flag = &(output)->is_json }
#define CSV_OPTION(output) { "--csv", NULL, "Write CSV", .flag = &(output)->is_csv }
#define WHERE_OPTION(where) \
    { "--where", "EXPR", "Count only the costs for which this SQL condition on keys holds", .text = (where) }
#define HIDING_OPTIONS(hiding) \
    { "--own", NULL, "Charge all code that is not yours to its callers", .flag = &(hiding)->keeps_only_own }, \
    { "--hide", "GLOB", "Charge the functions, files or modules that match to their callers; may be repeated", .list = &(hiding)->globs }
// clang-format on

#define TEXT_FORMATS "text|markdown"

// Checks the value of --format, which may be NULL, against such a list of choices.
MUST_CHECK struct error *format_check(const char *format, const char *choices,
                                      bool has_json_or_csv);

// Checks the options, chooses standard output, and lets progress be shown.
MUST_CHECK struct error *output_begin(struct output *output);
void output_deinit(struct output *output);

static inline bool output_is_text(const struct output *output)
{
    return !output->is_json && !output->is_csv;
}

// JSON or text begins with the overview of `run`, if that is given, and text ends with the notes.
// Between these, add members to the terminal's stream, or write to the terminal.
void output_open(const struct output *output, const struct run *run);
void output_close(const struct output *output);

// Writes a table and the notes in the chosen format, under the run's overview if `run` is given.
void output_table(const struct output *output, const struct run *run, const struct table *table);

// For a format that has no place for notes, such as CSV: they go to standard error.
void output_notes_apart(const struct output *output);
void output_csv(const struct output *output, const struct table *table);

// Fills in a view from the one that it names, and settles its limit: the one given, or else none
// for JSON and CSV, or else the named view's, or else `usual_limit`.
MUST_CHECK struct error *complete_view(const struct settings *settings, const struct output *output,
                                       bool has_limit, unsigned usual_limit, struct view *view);

// Loads the runs that RUN arguments name, and adds their warnings to `notes`.
MUST_CHECK struct error *load_runs(const struct string_vec *arguments, struct strset *notes,
                                   struct run **result);

// The same, for the queries of analyze/query/query.h alone: see run/fold.h.
MUST_CHECK struct error *load_runs_folded(const struct string_vec *arguments, struct strset *notes,
                                          struct run **result);

// For one of two runs that are compared. Each warning goes in `notes` after the side's name.
MUST_CHECK struct error *load_side(const char *argument, struct strset *notes, struct run **run);
void notes_add_side(struct strset *notes, const char *side, const struct strset *warnings);
