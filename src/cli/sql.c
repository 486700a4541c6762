#include "analyze/query/sql.h"

#include "analyze/job.h"
#include "cli/reading.h"
#include "run/paths.h"

static struct error *sql(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    const struct option options[] = { JSON_OPTION(&output), CSV_OPTION(&output), { 0 } };
    TRY(options_parse(call, options));
    TRY(output_begin(&output));
    if (!call->operands.count || run_path_names_runs(*vec_last(&call->operands)))
        return error_usage(
            "give a query, after any runs, as in: payoff sql 'SELECT name FROM function'");
    const char *query = vec_pop(&call->operands);

    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec paths = { 0 };
    AUTO(table_deinit) struct table table = { 0 };
    TRY(run_paths_expand(&call->operands, &arena, &paths));
    job_sift(&paths, &output.notes);
    TRY(sql_query(&paths, query, &table));
    output_table(&output, NULL, &table);
    return NULL;
}

const struct command sql_command = {
    .name = "sql",
    .operands = "[RUN...] QUERY",
    .summary = "Ask a run file anything, in read-only SQL",
    .details = "Beside the file's own tables there are two views: site describes each context, and "
               "cost joins that with its totals. " RUN_DETAILS,
    .examples = "payoff sql 'SELECT sql FROM sqlite_schema'\n"
                "payoff sql 'SELECT function, sum(samples) FROM cost GROUP BY function'",
    .run = sql,
};
