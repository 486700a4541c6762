#include "run/stored_sums.h"

#include "base/huge_pages.h"
#include "run/block.h"
#include "run/database.h"
#include "run/table_reader.h"
#include "run/table_writer.h"

// With fewer samples than this for each folded total, the run is as quickly loaded whole.
#define LEAST_FOLDING 4

#define PLACE(member) .name = #member, .offset = offsetof(struct run_function_total, member)

static const struct schema_field function_total_fields[] = {
    { PLACE(function), FIELD_REFERENCE, RUN_FUNCTIONS, true },
    { PLACE(identity), FIELD_REFERENCE, RUN_FUNCTIONS, true },
    { PLACE(metric), FIELD_REFERENCE, RUN_METRICS, true },
    { PLACE(samples), FIELD_INT64, .is_required = true },
    { PLACE(amount), FIELD_INT64, .is_required = true },
};

const struct schema_table function_total_table = {
    "function_total",          sizeof(struct run_function_total),
    function_total_fields,     ARRAY_SIZE(function_total_fields),
    .key = "function, metric",
};

static const struct schema_field unfolded_context_fields[] = {
    { "context", offsetof(struct unfolded_context, context), FIELD_REFERENCE, RUN_CONTEXTS, true },
    { "stack", offsetof(struct unfolded_context, stack), FIELD_REFERENCE, RUN_STACKS, true },
};

const struct schema_table unfolded_context_table = {
    "unfolded_context",      sizeof(struct unfolded_context),
    unfolded_context_fields, ARRAY_SIZE(unfolded_context_fields),
    .is_packed = true,
};

struct schema_table folded_table(enum run_table table)
{
    struct schema_table folded = schema[table];
    folded.name = table == RUN_STACKS     ? "folded_stack"
                  : table == RUN_CONTEXTS ? "folded_context"
                                          : "folded_total";
    folded.is_packed = false;
    return folded;
}

bool sums_are_in(sqlite3 *database)
{
    return blocks_are_in(database) && database_has_table(database, function_total_table.name);
}

struct error *sums_drop(sqlite3 *database)
{
    return database_execute(
        database,
        "DROP TABLE IF EXISTS function_total; DROP TABLE IF EXISTS folded_total;"
        "DROP TABLE IF EXISTS folded_context; DROP TABLE IF EXISTS folded_stack;"
        "DROP VIEW IF EXISTS unfolded_context; DROP TABLE IF EXISTS unfolded_context_block");
}

struct inclusive_sum {
    int64_t samples;
    int64_t amount;
    uint64_t last_cost; // counting from 1, so that under recursion a cost is added once
};

// An entry's position is its id in the folded run.
MAP_TYPE(folded_stack_map, struct run_stack, bool);
MAP_TYPE(folded_context_map, struct run_context, bool);
MAP_TYPE(total_map, uint64_t, struct run_total);

struct summer {
    struct unfolding unfolding;
    uint32_t *roots; // by stack: the frame at its root
    struct folded_stack_map stacks;
    struct folded_context_map contexts;
    struct total_map totals;
    uint32_t *identities;            // by frame
    struct inclusive_sum *inclusive; // by metric, and then by identity
    uint64_t cost_count;
};

static void summer_deinit(struct summer *summer)
{
    unfolding_deinit(&summer->unfolding);
    free(summer->roots);
    folded_stack_map_deinit(&summer->stacks);
    folded_context_map_deinit(&summer->contexts);
    total_map_deinit(&summer->totals);
    free(summer->identities);
    free(summer->inclusive);
}

static uint32_t fold_stack(struct summer *summer, uint32_t id)
{
    struct run_stack stack = summer->unfolding.stacks.items[id];
    struct run_stack root = { .frame = summer->roots[id] };
    stack.caller = stack.caller ? folded_stack_map_position(&summer->stacks, root) : 0;
    return folded_stack_map_position(&summer->stacks, stack);
}

static struct error *fold_contexts(void *context, void *rows, size_t count)
{
    struct summer *summer = context;
    for (struct run_context *row = rows, *end = row + count; row < end; row++) {
        uint32_t stack = row->stack;
        if (stack >= summer->unfolding.stacks.count)
            return error_new("a context refers to a missing stack");
        row->stack = fold_stack(summer, stack);
        vec_push(&summer->unfolding.contexts,
                 (struct unfolded_context){ stack,
                                            folded_context_map_position(&summer->contexts, *row) });
    }
    return NULL;
}

static struct error *fold(struct summer *summer, sqlite3 *database)
{
    struct unfolding *unfolding = &summer->unfolding;
    TRY(unfolding_read_stacks(unfolding, database));
    summer->roots = new_array(uint32_t, unfolding->stacks.count);
    prefer_huge_pages(summer->roots, unfolding->stacks.count * sizeof *summer->roots);
    for (size_t id = 1; id < unfolding->stacks.count; id++) {
        struct run_stack stack = unfolding->stacks.items[id];
        summer->roots[id] = stack.caller ? summer->roots[stack.caller] : stack.frame;
    }
    folded_stack_map_position(&summer->stacks, (struct run_stack){ 0 });
    folded_context_map_position(&summer->contexts, (struct run_context){ 0 });
    vec_resize(&unfolding->contexts, 1);
    TRY(table_read(database, &schema[RUN_CONTEXTS], ALL_ROWS, NULL, fold_contexts, summer));
    free(take(&summer->roots));
    return NULL;
}

static struct inclusive_sum *sums_of_metric(const struct summer *summer, uint32_t metric)
{
    return &summer->inclusive[metric * summer->unfolding.run->functions.count];
}

static void add_cost(struct summer *summer, struct run_total cost, uint32_t stack)
{
    struct run_total *total =
        total_map_get(&summer->totals, (uint64_t)cost.context << 32 | cost.metric, NULL);
    *total = (struct run_total){ cost.context, cost.metric, total->samples + cost.samples,
                                 total->amount + cost.amount };
    const struct run_stack *stacks = summer->unfolding.stacks.items;
    struct inclusive_sum *sums = sums_of_metric(summer, cost.metric);
    uint64_t number = ++summer->cost_count;
    for (; stack; stack = stacks[stack].caller) {
        struct inclusive_sum *sum = &sums[summer->identities[stacks[stack].frame]];
        int64_t is_new = sum->last_cost != number;
        *sum = (struct inclusive_sum){ sum->samples + is_new * cost.samples,
                                       sum->amount + is_new * cost.amount, number };
    }
}

static struct error *add_costs(void *context, const struct unfolded_cost *costs, size_t count)
{
    struct summer *summer = context;
    uint32_t stacks[BLOCK_ROWS];
    for (size_t i = 0; i < count; i++)
        stacks[i] = costs[i].stack;
    stacks_prefetch(summer->unfolding.stacks.items, stacks, count);
    for (size_t i = 0; i < count; i++)
        add_cost(summer, costs[i].cost, costs[i].stack);
    return NULL;
}

static struct error *add_up(struct summer *summer)
{
    const struct run *run = summer->unfolding.run;
    summer->identities = new_array(uint32_t, run->frames.count);
    run_foreach (frame, &run->frames)
        summer->identities[run_id(&run->frames, frame)] = run_frame_function(run, frame)->identity;
    summer->inclusive = new_array(struct inclusive_sum, run->metrics.count * run->functions.count);
    return unfolding_scan(&summer->unfolding, false, add_costs, summer);
}

// Its rows lie `stride` bytes apart.
static struct error *store_table(sqlite3 *database, struct schema_table table, const void *rows,
                                 size_t stride, size_t count)
{
    AUTO_FREE char *create =
        table.is_packed ? block_create_sql(&table) : schema_create_sql(&table, "main");
    TRY(database_execute(database, create));
    AUTO(table_writer_deinit) struct table_writer writer = { 0 };
    TRY(table_writer_init(&writer, database, &table));
    for (size_t i = 0; i < count; i++)
        TRY(table_writer_put(&writer, (int64_t)i + 1, (const char *)rows + i * stride));
    return table_writer_flush(&writer);
}

static struct error *store_function_totals(sqlite3 *database, const struct summer *summer)
{
    const struct run *run = summer->unfolding.run;
    AUTO_VEC VEC(struct run_function_total) rows = { 0 };
    run_foreach (function, &run->functions) {
        for (uint32_t metric = 1; metric < run->metrics.count; metric++) {
            struct inclusive_sum sum = sums_of_metric(summer, metric)[function->identity];
            if (sum.last_cost)
                vec_push(&rows, (struct run_function_total){ run_id(&run->functions, function),
                                                             function->identity, metric,
                                                             sum.samples, sum.amount });
        }
    }
    return store_table(database, function_total_table, rows.items, sizeof *rows.items, rows.count);
}

static struct error *store_tables(sqlite3 *database, const struct summer *summer)
{
    const struct folded_stack_map *stacks = &summer->stacks;
    const struct folded_context_map *contexts = &summer->contexts;
    const struct total_map *totals = &summer->totals;
    TRY(database_execute(database, "BEGIN"));
    TRY(store_table(database, folded_table(RUN_STACKS), stacks->items + 1, sizeof *stacks->items,
                    stacks->count - 1));
    TRY(store_table(database, folded_table(RUN_CONTEXTS), contexts->items + 1,
                    sizeof *contexts->items, contexts->count - 1));
    TRY(store_table(database, folded_table(RUN_TOTALS), &totals->items->value,
                    sizeof *totals->items, totals->count));
    TRY(store_table(database, unfolded_context_table, summer->unfolding.contexts.items + 1,
                    sizeof(struct unfolded_context), summer->unfolding.contexts.count - 1));
    TRY(store_function_totals(database, summer));
    return database_execute(database, "COMMIT");
}

struct error *sums_store(sqlite3 *database, const char *path)
{
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(run_load_head(path, RUN_STACKS, &run));
    AUTO(summer_deinit) struct summer summer = { .unfolding.run = run };
    TRY(fold(&summer, database));
    TRY(add_up(&summer));
    if ((int64_t)summer.totals.count > vec_last(&run->parts)->sample_count / LEAST_FOLDING)
        return NULL;
    struct error *error = store_tables(database, &summer);
    if (error)
        succeeded(database_execute(database, "ROLLBACK"));
    return error;
}
