#include "analyze/diff/diff.h"

#include <math.h>

#include "analyze/diff/align.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "cli/documents.h"
#include "present/diff_output.h"

struct request {
    struct view view;
    struct hiding hiding;
    bool has_limit;
    struct string_vec limits; // METRIC=PERCENT
};

static void request_deinit(struct request *request)
{
    hiding_deinit(&request->hiding);
    vec_deinit(&request->limits);
}

static struct error *parse(struct invocation *call, struct request *request, struct output *output)
{
    struct view *view = &request->view;
    const struct option options[] = {
        { "--by", "KEY,...", "Match rows by these keys (default: each function)",
          .text = &view->by },
        WHERE_OPTION(&view->where),
        HIDING_OPTIONS(&request->hiding),
        { "--view", "NAME", "Start from a named view", .text = &view->name },
        { "--sort", "METRIC", "Judge and order rows by this metric", .text = &view->sort },
        { "--limit", "N", "Show N rows, or with 0 all", .number = &view->limit,
          .is_given = &request->has_limit },
        { "--fail-over", "METRIC=PERCENT",
          "Exit with 1 if the metric's total grew by more than this, and beyond noise; may be "
          "repeated",
          .list = &request->limits },
        { "--format", TEXT_FORMATS, "Write Markdown, for a pull request", .text = &output->format },
        JSON_OPTION(output),
        CSV_OPTION(output),
        { 0 },
    };
    TRY(options_parse(call, options));
    if (call->operands.count != 2)
        return error_usage("name two runs, or two folders of them: payoff diff BEFORE AFTER");
    TRY(format_check(output->format, TEXT_FORMATS, !output_is_text(output)));
    return output_begin(output);
}

// Adds to `excess` what breaks the limit.
static struct error *check_limit(const struct diff *diff, const char *limit, struct strbuf *excess,
                                 struct strset *notes)
{
    const char *equals = strchrnul(limit, '=');
    char *end = NULL;
    double percent = *equals ? strtod(equals + 1, &end) : NAN;
    if (!(percent >= 0) || end == equals + 1 || end[*end == '%'])
        return error_usage("--fail-over needs METRIC=PERCENT, such as time=5, not '%s'", limit);
    AUTO_FREE char *metric = xstrndup(limit, (size_t)(equals - limit));
    const struct metric_change *total;
    TRY(diff_find_total(diff, metric, &total));

    struct change change = total->change;
    if (!diff->has_rows_after)
        return error_new("--fail-over has nothing to judge: the run after has no costs, or none "
                         "that the filter keeps. Check it with payoff report");
    if (change.after <= change.before * (1 + percent / 100))
        return NULL;
    AUTO_FREE char *fact = change.before > 0
                               ? xasprintf("%s grew by %.3g%%, over the limit of %g%%", metric,
                                           100 * (change.after / change.before - 1), percent)
                               : xasprintf("%s grew from nothing", metric);
    if (change_stands(change))
        strbuf_join(excess, "; ", fact);
    else
        strset_printf(notes, "%s, but that is within noise. Longer runs, or more, would tell.",
                      fact);
    return NULL;
}

// A run that stopped early would pass any limit.
static struct error *check_whole(const struct run *run, const char *argument)
{
    bool is_whole = true;
    run_foreach (recording, &run->recordings)
        is_whole &= recording->is_complete;
    run_foreach (note, &run->notes)
        is_whole &= !text_starts_with(note->text, RUN_NOTE_INCOMPLETE);
    if (is_whole)
        return NULL;
    return error_new("--fail-over cannot judge %s, which is incomplete. Make it again, or compare "
                     "without --fail-over",
                     argument);
}

static bool has_status(const struct run *run, int64_t status)
{
    run_foreach (recording, &run->recordings) {
        if (recording->status == status)
            return true;
    }
    return false;
}

// So would one that crashed. Some programs always end with a status other than 0.
static struct error *check_status(const struct run *before, const struct run *after)
{
    run_foreach (recording, &after->recordings) {
        if (recording->status > 0 && !has_status(before, recording->status)) {
            return error_new(
                "--fail-over cannot judge %s: the program ended with status %d there, and "
                "not before. Mend it, or compare without --fail-over",
                after->parts.items[run_id(&after->recordings, recording)].path,
                (int)recording->status);
        }
    }
    return NULL;
}

static struct error *show(const struct run *before, const struct query *query,
                          const struct string_vec *limits, struct output *output)
{
    AUTO(diff_deinit) struct diff diff = { 0 };
    AUTO(strbuf_deinit) struct strbuf excess = { 0 };
    const struct run *after = query->run;
    TRY(diff_runs(before, query, &diff));
    diff_add_warnings(before, after, &output->notes);
    vec_foreach (limit, limits)
        TRY(check_limit(&diff, *limit, &excess, &output->notes));

    if (excess.count && output->terminal.is_markdown) // whose reader does not see the error
        terminal_paragraph(&output->terminal, STYLE_BOLD, "", "Failed: %s.", strbuf_text(&excess));
    if (!output_is_text(output))
        table_limit(&diff.table, query->view.limit);
    if (output->is_json)
        diff_write_json(&diff, before, after, &output->notes, output->terminal.stream);
    else if (output->is_csv)
        output_csv(output, &diff.table);
    else
        diff_write_text(&diff, before, after, query->view.limit, &output->notes, &output->terminal);
    fflush(output->terminal.stream);
    return excess.count ? error_new("%s", strbuf_text(&excess)) : NULL;
}

struct error *diff_document(const struct run *before, const struct query *after,
                            struct output *output)
{
    return show(before, after, &(struct string_vec){ 0 }, output);
}

static struct error *compare(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    AUTO(request_deinit) struct request request = { 0 };
    AUTO(settings_deinit) struct settings settings = { 0 };
    AUTO_PTR(run_destroy) struct run *after = NULL;
    AUTO_PTR(run_destroy) struct run *before = NULL;
    TRY(parse(call, &request, &output));
    TRY(settings_load(&settings, &output.notes));
    TRY(complete_view(&settings, &output, request.has_limit, USUAL_ROWS, &request.view));
    TRY(load_side(call->operands.items[0], &output.notes, &before));
    TRY(load_side(call->operands.items[1], &output.notes, &after));
    if (request.limits.count) {
        TRY(check_whole(before, call->operands.items[0]));
        TRY(check_whole(after, call->operands.items[1]));
        TRY(check_status(before, after));
    }
    AUTO(strset_deinit) struct strset of_before = { 0 }; // a glob need match only the newer run
    hiding_apply(&request.hiding, before, &of_before);
    hiding_apply(&request.hiding, after, &output.notes);
    align_runs(before, after);
    struct query query = { .run = after, .settings = &settings, .view = request.view };
    return show(before, &query, &request.limits, &output);
}

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "Compare two runs, and say which changes are more than noise",
    .details = "Rows are matched by name, so the two may be different builds. Each side is a run "
               "file, or a folder of them that counts as their mean.",
    .examples = "payoff diff matmul.1.payoff matmul.2.payoff\n"
                "payoff diff --by line before.payoff after.payoff\n"
                "payoff diff --fail-over time=10 baseline/ candidate/",
    .run = compare,
};
