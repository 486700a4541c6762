#include "present/roofline/roofline.h"

#include "base/text.h"
#include "cli/reading.h"
#include "present/json.h"
#include "present/overview_text.h"

static struct error *save_chart(const struct roofline *roofline, const char *path)
{
    FILE *stream = fopen(path, "we");
    if (!stream)
        return error_advise(error_errno("cannot write %s", path), "Name another place with -o");
    roofline_write_svg(roofline, stream);
    bool has_failed = ferror(stream);
    if (fclose(stream) != 0 || has_failed)
        return error_advise(error_errno("cannot write %s", path), "Make room, and try again");
    return NULL;
}

static void write_json(const struct output *output, const struct roofline *roofline)
{
    json_begin_document(&output->notes, stdout);
    json_add_members(json_of_roofline(roofline), stdout);
    json_end_document(stdout);
}

static void write_csv(const struct output *output, const struct roofline *roofline)
{
    AUTO(table_deinit) struct table table = { 0 };
    roofline_tabulate(roofline, &table);
    output_csv(output, &table);
}

static void write_text(const struct output *output, const struct roofline *roofline)
{
    struct overview overview = overview_of(roofline->run);
    overview_write_text(&overview, &output->terminal);
    terminal_newline(&output->terminal);
    roofline_write_text(roofline, &output->terminal);
    terminal_notes(&output->terminal, &output->notes);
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
    AUTO(roofline_deinit) struct roofline roofline = { 0 };
    TRY(roofline_init(&roofline, run, &output.notes));
    if (chart)
        TRY(save_chart(&roofline, chart));
    if (output.is_json)
        write_json(&output, &roofline);
    else if (output.is_csv)
        write_csv(&output, &roofline);
    else
        write_text(&output, &roofline);
    return NULL;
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
