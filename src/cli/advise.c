#include "cli/reading.h"
#include "present/findings.h"
#include "present/json.h"
#include "present/overview_text.h"

static void write_advice(const struct output *output, const struct run *run,
                         const struct advice *advice, size_t limit)
{
    struct overview overview = overview_of(run);
    if (output->is_json) {
        json_begin_document(&output->notes, stdout);
        json_add_member("run", json_of_overview(&overview), stdout);
        json_add_member("findings", json_of_findings(advice, limit), stdout);
        json_add_member("speedup", advice->speedup > 1 ? json_real(advice->speedup) : json_null(),
                        stdout);
        json_end_document(stdout);
    } else if (output->is_csv) {
        AUTO(table_deinit) struct table table = { 0 };
        findings_tabulate(advice, limit, &table);
        output_csv(output, &table);
    } else {
        overview_write_text(&overview, &output->terminal);
        findings_write_text(advice, limit, run->processes.count > 2, &output->terminal);
        terminal_notes(&output->terminal, &output->notes);
    }
}

static struct error *advise(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    unsigned limit = 0;
    const struct option options[] = {
        { "--limit", "N", "Show the first N findings", .number = &limit },
        JSON_OPTION(&output),
        CSV_OPTION(&output),
        { 0 },
    };
    TRY(options_parse(call, options));
    TRY(output_begin(&output));
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(load_runs(&call->operands, &output.notes, &run));

    AUTO(advice_deinit) struct advice advice = { 0 };
    advice_make(run, &advice, &output.notes);
    write_advice(&output, run, &advice, limit);
    return NULL;
}

const struct command advise_command = {
    .name = "advise",
    .operands = "[RUN...]",
    .summary = "Say what to change, ranked by the time that it would save",
    .details = RUN_DETAILS,
    .examples = "payoff advise\n"
                "payoff advise --json matmul.1.payoff",
    .run = advise,
};
