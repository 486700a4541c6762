#include "present/threads.h"
#include "cli/documents.h"

#define JSON_SLICES 100

static void write_view(const struct output *output, const struct threads_view *view)
{
    if (output->is_csv) {
        AUTO(table_deinit) struct table table = { 0 };
        thread_sections[0].tabulate(view->study, &table);
        table_limit(&table, view->limit);
        output_csv(output, &table);
        return;
    }
    output_open(output, view->study->run);
    if (output->is_json)
        threads_add_json(view, output->terminal.stream);
    else
        threads_write_text(view, &output->terminal);
    output_close(output);
}

struct error *threads_document(const struct run *run, unsigned limit, struct output *output)
{
    if (!run_has_time_samples(run) || run->threads.count < 2)
        return error_new(
            "this run has no samples of its threads' time. Make one with: payoff record PROGRAM");
    if (!run_find_metric(run, RUN_WAIT_TIME)) {
        strset_printf(&output->notes,
                      "No waits were seen. They are not recorded with -a, in imported "
                      "runs, or where /proc/PID/schedstat is missing.");
    }
    AUTO(thread_study_deinit) struct thread_study study = { 0 };
    AUTO(timeline_deinit) struct timeline timeline = { 0 };
    TRY(thread_study_init(&study, run));
    TRY(timeline_init(&timeline, run,
                      output->is_json ? JSON_SLICES : threads_timeline_width(&output->terminal)));
    AUTO(thread_summary_deinit) struct thread_summary summary;
    thread_summary_init(&summary, &study);
    write_view(output, &(struct threads_view){ &study, &summary, &timeline, limit });
    return NULL;
}

static struct error *threads(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    unsigned limit = 0;
    bool has_limit = false;
    const struct option options[] = {
        { "--limit", "N", "Show N rows of each table; 0 for all", .number = &limit,
          .is_given = &has_limit },
        JSON_OPTION(&output),
        CSV_OPTION(&output),
        { 0 },
    };
    TRY(options_parse(call, options));
    TRY(output_begin(&output));
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(load_runs(&call->operands, &output.notes, &run));
    return threads_document(run, has_limit || !output_is_text(&output) ? limit : USUAL_ROWS,
                            &output);
}

const struct command threads_command = {
    .name = "threads",
    .operands = "[RUN...]",
    .summary = "Show what threads and ranks did over time, and who waited for whom",
    .details = RUN_DETAILS,
    .examples = "payoff threads\n"
                "payoff threads job/ --json",
    .run = threads,
};
