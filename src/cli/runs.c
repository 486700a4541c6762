#include "analyze/inventory.h"
#include "cli/reading.h"
#include "run/database.h"
#include "run/paths.h"

static struct error *runs(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    const struct option options[] = { JSON_OPTION(&output), CSV_OPTION(&output), { 0 } };
    TRY(options_parse(call, options));
    TRY(output_begin(&output));
    if (!call->operands.count)
        vec_push(&call->operands, ".");

    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec paths = { 0 };
    AUTO(table_deinit) struct table table = { 0 };
    vec_foreach (operand, &call->operands) {
        if (database_is_run_file(*operand))
            vec_push(&paths, *operand);
        else
            TRY(run_paths_in_folder(*operand, &arena, &paths));
    }
    inventory_list(&paths, &table, &output.notes);
    output_table(&output, NULL, &table);
    return NULL;
}

const struct command runs_command = {
    .name = "runs",
    .operands = "[FOLDER]",
    .summary = "List the runs in a folder, oldest first",
    .examples = "payoff runs\n"
                "payoff runs results/ --csv",
    .run = runs,
};
