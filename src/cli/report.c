#include "analyze/query/vocabulary.h"
#include "cli/documents.h"

// What a tree shows as text unless --limit says otherwise.
#define USUAL_TREE_ROWS 200
#define USUAL_TREE_SHARE 0.005

struct request {
    struct query query;
    bool has_limit;
    bool is_tree;
    bool is_bottom_up;
    bool lists_names;
    const char *callers;
};

static struct error *ask(struct request *request, struct table *table)
{
    struct query *query = &request->query;
    if (request->callers)
        return query_callers(query, request->callers, table);
    if (request->is_bottom_up)
        return query_bottom_up(query, table);
    return request->is_tree ? query_top_down(query, table) : query_flat(query, table);
}

static struct error *answer(struct request *request, const struct output *output,
                            struct table *table)
{
    struct query *query = &request->query;
    bool is_tree = request->is_tree || request->is_bottom_up;
    TRY(complete_view(query->settings, output, request->has_limit,
                      is_tree ? USUAL_TREE_ROWS : USUAL_ROWS, &query->view));
    if (output_is_text(output) && !request->has_limit)
        query->least_share = USUAL_TREE_SHARE;
    query->skips_zeros = output_is_text(output) && !query->view.metrics;
    struct error *error = ask(request, table);
    if (query->view.about) // which says what kind of run the view is for
        error = error_advise(error, "The view %s shows %s", query->view.name, query->view.about);
    return error;
}

static struct error *parse(struct invocation *call, struct request *request, struct hiding *hiding,
                           struct output *output)
{
    struct view *view = &request->query.view;
    const struct option options[] = {
        { "--by", "KEY,...",
          "Group by these keys or SQL formulas (default: each function, and its module)",
          .text = &view->by },
        WHERE_OPTION(&view->where),
        HIDING_OPTIONS(hiding),
        { "--view", "NAME", "Start from a named view", .text = &view->name },
        { "--metrics", "NAME,...", "Show these metrics, derived ones too", .text = &view->metrics },
        { "--sort", "METRIC", "Order rows by this metric, or by a key", .text = &view->sort },
        { "--limit", "N", "Show N rows, or with 0 all", .number = &view->limit,
          .is_given = &request->has_limit },
        { "--tree", NULL, "Show the calling tree, from the root", .flag = &request->is_tree },
        { "--bottom-up", NULL, "Show the tree from the hot functions up to their callers",
          .flag = &request->is_bottom_up },
        { "--callers", "FUNCTION", "Show its callers and callees", .text = &request->callers },
        { "--list", NULL, "List the keys, metrics and views", .flag = &request->lists_names },
        JSON_OPTION(output),
        CSV_OPTION(output),
        { 0 },
    };
    TRY(options_parse(call, options));
    if (request->callers && (request->is_tree || request->is_bottom_up))
        return error_usage("choose --callers or a tree, not both");
    return output_begin(output);
}

static struct error *show(const struct run *run, struct request request, struct output *output)
{
    AUTO(settings_deinit) struct settings settings = { 0 };
    AUTO(table_deinit) struct table table = { 0 };
    TRY(settings_load(&settings, &output->notes));
    request.query.run = run;
    request.query.settings = &settings;
    if (request.lists_names)
        vocabulary_list(&settings, &table);
    else
        TRY(answer(&request, output, &table));
    output_table(output, run, &table);
    return NULL;
}

struct error *report_document(const struct run *run, unsigned limit, struct output *output)
{
    return show(run, (struct request){ .query.view.limit = limit, .has_limit = true }, output);
}

static struct error *report(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    AUTO_PTR(run_destroy) struct run *run = NULL;
    struct request request = { 0 };
    AUTO(hiding_deinit) struct hiding hiding = { 0 };
    TRY(parse(call, &request, &hiding, &output));
    if (!request.lists_names) {
        bool hides = hiding.globs.count || hiding.keeps_only_own;
        TRY((hides ? load_runs : load_runs_folded)(&call->operands, &output.notes, &run));
        hiding_apply(&hiding, run, &output.notes);
    }
    return show(run, request, &output);
}

const struct command report_command = {
    .name = "report",
    .operands = "[RUN...]",
    .summary = "Show where the time went, grouped and filtered as you like",
    .details = "Keys include process, pid, thread, cpu, state, module, function, inline, file, "
               "line, loop, instruction, stack, addr and t; --list shows all. " RUN_DETAILS,
    .examples = "payoff report\n"
                "payoff report --by line --where \"function glob 'mat*' and t > 1\"\n"
                "payoff report --by '(addr >> 6) & 63' --csv\n"
                "payoff report --tree --own\n"
                "payoff report --callers malloc xz.1.payoff",
    .run = report,
};
