#include "present/why.h"

#include "cli/documents.h"
#include "present/json.h"

#define USUAL_FUNCTIONS 15

static struct error *show(const struct run *run, const char *function, unsigned limit,
                          struct output *output)
{
    AUTO(why_deinit) struct why why;
    AUTO_VEC struct why_choice chosen = { 0 };
    why_init(&why, run);
    TRY(why_choose(&why, function, &chosen));
    if (output->is_csv) {
        AUTO(table_deinit) struct table table = { 0 };
        why_tabulate(&why, &chosen, limit, &table);
        output_csv(output, &table);
        return NULL;
    }
    output_open(output, run);
    if (output->is_json) {
        json_add_members(json_of_why(&why, &chosen, limit), output->terminal.stream);
    } else {
        terminal_newline(&output->terminal);
        why_write_summary(&why, &output->terminal);
        why_write_functions(&why, &chosen, limit, &output->terminal);
    }
    output_close(output);
    return NULL;
}

struct error *why_document(const struct run *run, unsigned limit, struct output *output)
{
    return show(run, NULL, limit, output);
}

static struct error *why(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    const char *function = NULL;
    unsigned limit = 0;
    bool has_limit = false;
    const struct option options[] = {
        { "--function", "NAME", "Show only this function", .text = &function },
        { "--limit", "N", "Show the first N functions (default: 15 in text; 0 for all)",
          .number = &limit, .is_given = &has_limit },
        JSON_OPTION(&output),
        CSV_OPTION(&output),
        { 0 },
    };
    TRY(options_parse(call, options));
    TRY(output_begin(&output));
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(load_runs(&call->operands, &output.notes, &run));
    return show(run, function, has_limit || !output_is_text(&output) ? limit : USUAL_FUNCTIONS,
                &output);
}

const struct command why_command = {
    .name = "why",
    .operands = "[RUN...]",
    .summary = "Split each function's time into memory, branches, fetching code and the core",
    .details = RUN_DETAILS,
    .examples = "payoff why\n"
                "payoff why --function lookup\n"
                "payoff why --json xz.1.payoff",
    .run = why,
};
