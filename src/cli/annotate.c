#include "cli/reading.h"
#include "present/json.h"
#include "present/listing.h"
#include "present/why.h"
#include "run/paths.h"
#include "run/source_map.h"

struct request {
    struct view view;
    struct annotation_options annotation;
    struct listing_options listing;
};

static void request_deinit(struct request *request)
{
    vec_deinit(&request->annotation.source_map);
}

static struct error *parse(struct invocation *call, struct request *request, struct output *output)
{
    bool is_intel = false;
    const struct option options[] = {
        { "--function", "NAME", "The function (default: the one that costs most)",
          .text = &request->annotation.function },
        WHERE_OPTION(&request->view.where),
        { "--metrics", "NAME,...", "Show these metrics", .text = &request->view.metrics },
        { "--bytes", NULL, "Show each instruction's bytes", .flag = &request->listing.shows_bytes },
        { "--all", NULL, "Show the stretches of a long function that cost nothing, too",
          .flag = &request->listing.shows_all },
        { "--intel", NULL, "Use Intel's syntax, not AT&T's", .flag = &is_intel },
        { "--source-map", "OLD=NEW", "Look in NEW for sources that were built in OLD",
          .list = &request->annotation.source_map },
        JSON_OPTION(output),
        CSV_OPTION(output),
        { 0 },
    };
    TRY(options_parse(call, options));
    request->annotation.syntax = is_intel ? X86_SYNTAX_INTEL : X86_SYNTAX_ATT;
    vec_foreach (operand, &call->operands) {
        if (access(*operand, F_OK) < 0 && !strchr(*operand, '/') && !run_path_names_runs(*operand))
            return error_usage("there is no file '%s'. To name a function, use --function",
                               *operand);
    }
    TRY(source_map_check(&request->annotation.source_map));
    return output_begin(output);
}

// NULL for a run in which nothing was replayed or priced.
static const struct why_code *why_of(const struct why *why, const struct annotation *annotation)
{
    return why->was_attempted || why->split.basis ? why_of_function(why, annotation->function)
                                                  : NULL;
}

static void write_json(const struct why *why, const struct annotation_vec *annotations,
                       const struct output *output)
{
    json_t *functions = json_array();
    vec_foreach (annotation, annotations) {
        const struct why_code *code = why_of(why, annotation);
        json_t *function = json_of_annotation(why->run, annotation);
        json_object_set_new(function, "why", code ? json_of_why_code(why->run, code) : json_null());
        json_array_append_new(functions, function);
    }
    json_begin_document(&output->notes, stdout);
    json_add_member("functions", functions, stdout);
    json_end_document(stdout);
}

static void write_annotations(const struct run *run, const struct annotation_vec *annotations,
                              const struct request *request, const struct output *output)
{
    AUTO(why_deinit) struct why why;
    why_init(&why, run);
    if (output->is_json) {
        write_json(&why, annotations, output);
    } else if (output->is_csv) {
        AUTO(table_deinit) struct table table = { 0 };
        listing_tabulate(run, annotations, &table);
        output_csv(output, &table);
    } else {
        vec_foreach (annotation, annotations) {
            if (annotation != annotations->items)
                terminal_newline(&output->terminal);
            listing_write_text(run, annotation, why_of(&why, annotation), &request->listing,
                               &output->terminal);
        }
        terminal_notes(&output->terminal, &output->notes);
    }
}

static struct error *annotate_functions(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    AUTO(request_deinit) struct request request = { 0 };
    AUTO(settings_deinit) struct settings settings = { 0 };
    AUTO_PTR(run_destroy) struct run *run = NULL;
    AUTO(annotations_deinit) struct annotation_vec annotations = { 0 };
    TRY(parse(call, &request, &output));
    TRY(settings_load(&settings, &output.notes));
    TRY(load_runs(&call->operands, &output.notes, &run));
    struct query query = { .run = run, .settings = &settings, .view = request.view };
    TRY(annotate(&query, &request.annotation, &annotations, &output.notes));
    write_annotations(run, &annotations, &request, &output);
    return NULL;
}

const struct command annotate_command = {
    .name = "annotate",
    .operands = "[RUN...]",
    .summary = "Show a function's source and instructions with their costs",
    .details = RUN_DETAILS,
    .examples = "payoff annotate\n"
                "payoff annotate --function multiply --bytes\n"
                "payoff annotate --function parse --source-map /build/src=$HOME/src",
    .run = annotate_functions,
};
