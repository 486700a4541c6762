#include "present/data.h"

#include "cli/documents.h"
#include "present/json.h"

#define USUAL_OBJECTS 10

static struct error *show(const struct run *run, const char *type, unsigned limit,
                          struct output *output)
{
    AUTO(data_study_deinit) struct data_study study = { 0 };
    TRY(data_study_init(&study, run, type, &output->notes));
    table_limit(&study.objects, limit);
    table_limit(&study.heap, limit);
    if (output->is_csv) {
        output_csv(output, &study.objects);
        return NULL;
    }
    output_open(output, run);
    if (output->is_json)
        json_add_members(json_of_data(&study), output->terminal.stream);
    else
        data_write_text(&study, limit, &output->terminal);
    output_close(output);
    return NULL;
}

struct error *data_document(const struct run *run, unsigned limit, struct output *output)
{
    return show(run, NULL, limit, output);
}

static struct error *data(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    const char *type = NULL;
    unsigned limit = 0;
    bool has_limit = false;
    const struct option options[] = {
        { "--type", "NAME", "Show this structure, and only the objects of its type",
          .text = &type },
        { "--limit", "N", "Show the first N rows of each table (default: 10 in text; 0 for all)",
          .number = &limit, .is_given = &has_limit },
        JSON_OPTION(&output),
        CSV_OPTION(&output),
        { 0 },
    };
    TRY(options_parse(call, options));
    TRY(output_begin(&output));
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(load_runs(&call->operands, &output.notes, &run));
    return show(run, type, has_limit || !output_is_text(&output) ? limit : USUAL_OBJECTS, &output);
}

const struct command data_command = {
    .name = "data",
    .operands = "[RUN...]",
    .summary = "Show data objects, structure layouts, shared cache lines and the heap",
    .details = RUN_DETAILS,
    .examples = "payoff data\n"
                "payoff data --type account\n"
                "payoff report --by object,field,line",
    .run = data,
};
