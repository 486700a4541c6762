#include "base/text.h"
#include "cli/documents.h"
#include "present/diagnostics.h"
#include "present/findings.h"
#include "present/json.h"
#include "present/tries.h"

#define FORMATS TEXT_FORMATS "|gcc|sarif"

struct error *advise_document(const struct run *run, unsigned limit, struct output *output)
{
    AUTO(advice_deinit) struct advice advice = { 0 };
    advice_make(run, &advice, &output->notes);
    if (text_equal(output->format, "sarif")) {
        diagnostics_write_sarif(&advice, limit, &output->notes, output->terminal.stream);
        return NULL;
    }
    if (text_equal(output->format, "gcc")) {
        diagnostics_write_gcc(&advice, limit, output->terminal.stream);
        output_notes_apart(output);
        return NULL;
    }
    if (output->is_csv) {
        AUTO(table_deinit) struct table table = { 0 };
        findings_tabulate(&advice, limit, &table);
        output_csv(output, &table);
        return NULL;
    }
    AUTO(try_report_deinit) struct try_report tries = { 0 };
    try_report_load(run, &tries);
    output_open(output, run);
    if (output->is_json) {
        FILE *stream = output->terminal.stream;
        json_add_member("findings", json_of_findings(&advice, limit), stream);
        json_add_member("speedup", advice.speedup > 1 ? json_real(advice.speedup) : json_null(),
                        stream);
        json_add_member("speedup_is_bound", json_boolean(advice.is_bound), stream);
        tries_add_json(&tries, stream);
    } else {
        findings_write_text(&advice, limit, run->processes.count > 2, &output->terminal);
        tries_write_text(&tries, &output->terminal);
    }
    output_close(output);
    return NULL;
}

static struct error *advise(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    unsigned limit = 0;
    const struct option options[] = {
        { "--limit", "N", "Show the first N findings", .number = &limit },
        { "--format", FORMATS, "Write for a pull request, an editor or a code scanner",
          .text = &output.format },
        JSON_OPTION(&output),
        CSV_OPTION(&output),
        { 0 },
    };
    TRY(options_parse(call, options));
    TRY(format_check(output.format, FORMATS, !output_is_text(&output)));
    TRY(output_begin(&output));
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(load_runs(&call->operands, &output.notes, &run));
    return advise_document(run, limit, &output);
}

const struct command advise_command = {
    .name = "advise",
    .operands = "[RUN...]",
    .summary = "Say what to change, ranked by the time that it would save",
    .details = RUN_DETAILS,
    .examples = "payoff advise\n"
                "payoff advise --format gcc > findings.txt\n"
                "payoff advise --json matmul.1.payoff",
    .run = advise,
};
