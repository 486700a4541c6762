#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "analyze/advice/advice.h"
#include "analyze/stored_model.h"
#include "base/text.h"
#include "catalog/binary_run.h"
#include "cli/documents.h"
#include "machine/costs/measure.h"
#include "machine/topology.h"
#include "present/loops/view.h"
#include "run/database.h"

// What text shows unless --limit says otherwise. JSON and CSV hold every loop.
#define USUAL_LOOPS 20
#define USUAL_DETAILED_LOOPS 5
#define USUAL_CLUSTERS 10

#define MOST_ITERATIONS 100

struct request {
    struct loop_filter filter;
    struct string_vec source_map;
    struct loops_view view;
    bool wants_clusters;
    bool is_binary;
};

static void request_deinit(struct request *request)
{
    vec_deinit(&request->source_map);
}

static size_t usual_limit(const struct request *request, const struct output *output)
{
    if (!output_is_text(output))
        return 0;
    if (request->wants_clusters)
        return USUAL_CLUSTERS;
    if (request->filter.function || request->filter.line)
        return USUAL_DETAILED_LOOPS;
    return request->view.shows_pipeline ? 1 : USUAL_LOOPS;
}

static struct error *parse(struct invocation *call, struct request *request, struct output *output)
{
    struct loops_view *view = &request->view;
    unsigned limit = 0, path = 1;
    bool has_limit = false, is_intel = false;
    const struct option options[] = {
        { "--function", "NAME", "Show this function's loops in detail",
          .text = &request->filter.function },
        { "--line", "N", "Likewise the loops on this line, with all their parts",
          .number = &request->filter.line },
        { "--path", "N", "Detail this path of a loop with branches (default: 1, the likeliest)",
          .number = &path },
        { "--pipeline", NULL, "Lay out a few iterations cycle by cycle",
          .flag = &view->shows_pipeline },
        { "--iterations", "N", "How many, for --pipeline", .number = &view->iterations },
        { "--cluster", NULL, "Group the loops that are alike", .flag = &request->wants_clusters },
        { "--limit", "N", "Show N source loops or clusters, or with 0 all", .number = &limit,
          .is_given = &has_limit },
        { "--intel", NULL, "Use Intel's syntax, not AT&T's", .flag = &is_intel },
        { "--source-map", "OLD=NEW", "Look in NEW for sources that were built in OLD",
          .list = &request->source_map },
        JSON_OPTION(output),
        CSV_OPTION(output),
        { 0 },
    };
    TRY(options_parse(call, options));
    if (!path || path > MODEL_PATH_LIMIT)
        return error_usage("--path is from 1 to %d, not %u", MODEL_PATH_LIMIT, path);
    if (view->iterations > MOST_ITERATIONS)
        return error_usage("--iterations is at most %d, not %u", MOST_ITERATIONS, view->iterations);
    if (view->shows_pipeline && (request->wants_clusters || output->is_csv))
        return error_usage("--pipeline goes with neither --cluster nor --csv");
    view->path = path - 1;
    view->syntax = is_intel ? X86_SYNTAX_INTEL : X86_SYNTAX_ATT;
    view->limit = has_limit ? limit : usual_limit(request, output);
    view->shows_all_parts = request->filter.line;
    view->shows_detail = !request->wants_clusters &&
                         (request->filter.function || request->filter.line || view->shows_pipeline);
    TRY(source_map_check(&request->source_map));
    return output_begin(output);
}

static bool is_elf_file(const char *path)
{
    char magic[SELFMAG];
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

// One with a run file's name may be a damaged run, which the loader explains better.
static bool is_foreign_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, R_OK) == 0 &&
           !text_ends_with(path, ".payoff") && !database_is_run_file(path);
}

static struct error *load_binary(const char *path, const struct request *request,
                                 struct strset *notes, struct run **run)
{
    TRY(binary_run_create(path, request->filter.function, run));
    run_foreach (note, &(*run)->notes)
        strset_add(notes, note->text, NULL);
    return NULL;
}

static struct error *load(const struct string_vec *operands, struct request *request,
                          struct strset *notes, struct run **run)
{
    vec_foreach (path, operands) {
        request->is_binary = is_elf_file(*path);
        if (request->is_binary && operands->count > 1)
            return error_usage("name one binary, or any number of runs");
        if (request->is_binary)
            return load_binary(*path, request, notes, run);
        if (is_foreign_file(*path))
            return error_new("%s is neither a run file nor an ELF binary. Name an x86-64 Linux "
                             "program or library, or a run of one",
                             *path);
    }
    return load_runs(operands, notes, run);
}

// Whether this processor's costs may stand in for those that the run lacks. An imported run has no
// description of its machine, but at most a name.
static bool may_use_this_processor(const struct run *run, struct strset *notes)
{
    const struct topology *host = topology_of_host();
    const char *name = run->recordings.items[1].processor;
    if (run->machines.count == 2 && text_equal(run->machines.items[1].key, host->key))
        return true;
    if (run->machines.count < 2 && (!name || text_equal(name, host->name))) {
        strset_printf(notes,
                      "The run does not describe its processor, so cycles are modelled for "
                      "this one: %s.",
                      host->name);
        return true;
    }
    strset_printf(notes,
                  "There are no cycles: the run holds no instruction costs, and is from another "
                  "kind of processor (%s). Read it where it was made, or model the binary for this "
                  "one with payoff loops BINARY.",
                  name ?: "unnamed");
    return false;
}

static void find_costs(const struct loop_study *study, struct cost_table *costs,
                       struct strset *notes)
{
    stored_costs_load(study->run, costs);
    if (!cost_table_is_empty(costs) || !study->loops.count ||
        !may_use_this_processor(study->run, notes))
        return;
    AUTO(form_set_deinit) struct form_set forms = { 0 };
    struct core_costs features = costs_host_features();
    loop_study_list_forms(study, &features, &forms);
    AUTO_PTR(error_destroy) struct error *error = costs_measure(&forms, 0, costs);
    if (error)
        strset_printf(notes, "Measuring instruction costs: %s.", error->message);
}

static void write_loops(const struct request *request, const struct output *output)
{
    const struct loops_view *view = &request->view;
    const struct run *run = view->study->run;
    if (output->is_csv) {
        AUTO(table_deinit) struct table table = { 0 };
        loops_tabulate(view, &table);
        output_csv(output, &table);
        return;
    }
    output_open(output, output->is_json || request->is_binary ? NULL : run);
    if (output->is_json) {
        loops_add_json(view, output->terminal.stream);
    } else {
        if (request->is_binary)
            terminal_paragraph(&output->terminal, STYLE_BOLD, "",
                               "The loops of %s, as they would run on this %s.",
                               run->recordings.items[1].program, topology_of_host()->name);
        terminal_newline(&output->terminal);
        loops_write_text(view, &output->terminal);
    }
    output_close(output);
}

static struct error *show_loops(const struct run *run, struct request *request,
                                struct output *output)
{
    if (text_equal(run->recordings.items[1].collector, RUN_COLLECTOR_STAT))
        return error_new("payoff stat keeps no code, so this run has no loops. Name the binary, or "
                         "make a run with: payoff PROGRAM");
    AUTO(cost_table_deinit) struct cost_table costs = { 0 };
    AUTO(loop_study_deinit) struct loop_study study;
    TRY(loop_study_init(&study, run, &request->filter));
    find_costs(&study, &costs, &output->notes);
    loop_study_estimate(&study, &costs);
    loop_study_add_notes(&study, &output->notes);

    AUTO(loop_clusters_deinit) struct loop_cluster_vec clusters = { 0 };
    if (request->wants_clusters)
        loops_cluster(&study, &clusters);
    AUTO(source_finder_deinit)
    struct source_finder sources = { run, &request->source_map, .notes = &output->notes };
    request->view.study = &study;
    request->view.clusters = request->wants_clusters ? &clusters : NULL;
    request->view.sources = &sources;
    advice_add_hints(&study, request->wants_clusters ? 0 : loops_view_count(&request->view));
    write_loops(request, output);
    return NULL;
}

struct error *loops_document(const struct run *run, unsigned limit, struct output *output)
{
    struct request request = {
        .view = { .limit = limit,
                  .syntax = X86_SYNTAX_ATT,
                  .shows_detail = true,
                  .shows_pipeline = true },
    };
    return show_loops(run, &request, output);
}

static struct error *loops(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    AUTO(request_deinit) struct request request = { 0 };
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(parse(call, &request, &output));
    TRY(load(&call->operands, &request, &output.notes, &run));
    return show_loops(run, &request, &output);
}

const struct command loops_command = {
    .name = "loops",
    .operands = "[RUN... | BINARY]",
    .summary = "Model each loop: its cycles, what bounds it, and what a change would gain",
    .details = RUN_DETAILS " A BINARY is never run; its loops are modelled for this processor.",
    .examples = "payoff loops\n"
                "payoff loops --function multiply --pipeline\n"
                "payoff loops --cluster\n"
                "payoff loops ./libsolver.so --json",
    .run = loops,
};
