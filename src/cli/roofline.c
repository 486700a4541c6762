#include "present/roofline/roofline.h"

#include "base/file.h"
#include "base/memory_file.h"
#include "base/text.h"
#include "cli/documents.h"
#include "present/json.h"

static struct error *save_chart(const struct roofline *roofline, const char *path)
{
    AUTO(memory_file_deinit) struct memory_file memory = { 0 };
    TRY(memory_file_open(&memory));
    roofline_write_svg(roofline, memory.stream);
    TRY(memory_file_close(&memory, NULL));
    return error_advise(file_write(path, memory.bytes, memory.size), "Name another place with -o");
}

static struct error *show(const struct run *run, const char *chart, struct output *output)
{
    AUTO(roofline_deinit) struct roofline roofline = { 0 };
    TRY(roofline_init(&roofline, run, &output->notes));
    if (chart)
        TRY(save_chart(&roofline, chart));
    if (output->is_csv) {
        AUTO(table_deinit) struct table table = { 0 };
        roofline_tabulate(&roofline, &table);
        output_csv(output, &table);
        return NULL;
    }
    output_open(output, output->is_json ? NULL : run);
    if (output->is_json) {
        json_add_members(json_of_roofline(&roofline), output->terminal.stream);
    } else {
        terminal_newline(&output->terminal);
        roofline_write_text(&roofline, &output->terminal);
    }
    output_close(output);
    return NULL;
}

struct error *roofline_document(const struct run *run, UNUSED unsigned limit, struct output *output)
{
    return show(run, NULL, output);
}

static struct error *show_roofline(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    const char *chart = NULL;
    const struct option options[] = {
        { "--output", "FILE.svg", "Also draw a chart", "-o", .text = &chart },
        JSON_OPTION(&output),
        CSV_OPTION(&output),
        { 0 },
    };
    TRY(options_parse(call, options));
    if (chart && !text_ends_with(chart, ".svg"))
        return error_usage("-o draws a chart as SVG, so give a name that ends in .svg, not '%s'",
                           chart);
    TRY(output_begin(&output));
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(load_runs(&call->operands, &output.notes, &run));
    return show(run, chart, &output);
}

const struct command roofline_command = {
    .name = "roofline",
    .operands = "[RUN...]",
    .summary = "Compare each hot loop's arithmetic and traffic with the machine's limits",
    .details = RUN_DETAILS,
    .examples = "payoff roofline\n"
                "payoff roofline matmul.1.payoff -o roofline.svg",
    .run = show_roofline,
};
