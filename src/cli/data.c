#include "present/data.h"

#include "cli/reading.h"
#include "present/json.h"
#include "present/overview_text.h"

#define USUAL_OBJECTS 10

static void write_json(const struct output *output, const struct data_study *study)
{
    struct overview overview = overview_of(study->run);
    json_begin_document(&output->notes, stdout);
    json_add_member("run", json_of_overview(&overview), stdout);
    json_add_members(json_of_data(study), stdout);
    json_end_document(stdout);
}

static void write_text(const struct output *output, const struct data_study *study, size_t limit)
{
    struct overview overview = overview_of(study->run);
    overview_write_text(&overview, &output->terminal);
    data_write_text(study, limit, &output->terminal);
    terminal_notes(&output->terminal, &output->notes);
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

    AUTO(data_study_deinit) struct data_study study = { 0 };
    TRY(data_study_init(&study, run, type, &output.notes));
    if (!has_limit && output_is_text(&output))
        limit = USUAL_OBJECTS;
    table_limit(&study.objects, limit);
    table_limit(&study.heap, limit);
    if (output.is_json)
        write_json(&output, &study);
    else if (output.is_csv)
        output_csv(&output, &study.objects);
    else
        write_text(&output, &study, limit);
    return NULL;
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
