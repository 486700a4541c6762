#include "run/stored_sums.h"

#include "run/block.h"
#include "run/database.h"
#include "run/fold.h"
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
        database, "DROP TABLE IF EXISTS function_total; DROP TABLE IF EXISTS folded_total;"
                  "DROP TABLE IF EXISTS folded_context; DROP TABLE IF EXISTS folded_stack");
}

struct inclusive_sum {
    int64_t samples;
    int64_t amount;
    uint64_t last_cost; // counting from 1, so that under recursion a cost is added once
};

MAP_TYPE(total_map, uint64_t, struct run_total);

struct summer {
    struct unfolding unfolding;
    struct total_map totals;
    uint32_t *identities;            // by frame
    struct inclusive_sum *inclusive; // by metric, and then by identity
    uint64_t cost_count;
};

static void summer_deinit(struct summer *summer)
{
    unfolding_deinit(&summer->unfolding);
    total_map_deinit(&summer->totals);
    free(summer->identities);
    free(summer->inclusive);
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

static struct error *summer_init(struct summer *summer, const struct run *run)
{
    summer->identities = new_array(uint32_t, run->frames.count);
    run_foreach (frame, &run->frames)
        summer->identities[run_id(&run->frames, frame)] = run_frame_function(run, frame)->identity;
    summer->inclusive = new_array(struct inclusive_sum, run->metrics.count * run->functions.count);
    TRY(unfolding_init(&summer->unfolding, run));
    return unfolding_scan(&summer->unfolding, add_costs, summer);
}

// Its rows lie `stride` bytes apart.
static struct error *store_table(sqlite3 *database, struct schema_table table, const void *rows,
                                 size_t stride, size_t count)
{
    AUTO_FREE char *create = schema_create_sql(&table, "main");
    TRY(database_execute(database, create));
    AUTO(table_writer_deinit) struct table_writer writer = { 0 };
    TRY(table_writer_init(&writer, database, &table));
    for (size_t i = 0; i < count; i++)
        TRY(table_writer_put(&writer, (int64_t)i + 1, (const char *)rows + i * stride));
    return NULL;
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
    const struct folded_stack_map *stacks = &summer->unfolding.folded_stacks;
    const struct folded_context_map *contexts = &summer->unfolding.folded_contexts;
    const struct total_map *totals = &summer->totals;
    TRY(database_execute(database, "BEGIN"));
    TRY(store_table(database, folded_table(RUN_STACKS), stacks->items + 1, sizeof *stacks->items,
                    stacks->count - 1));
    TRY(store_table(database, folded_table(RUN_CONTEXTS), contexts->items + 1,
                    sizeof *contexts->items, contexts->count - 1));
    TRY(store_table(database, folded_table(RUN_TOTALS), &totals->items->value,
                    sizeof *totals->items, totals->count));
    TRY(store_function_totals(database, summer));
    return database_execute(database, "COMMIT");
}

struct error *sums_store(sqlite3 *database, const char *path)
{
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(run_load_head(path, RUN_STACKS, &run));
    AUTO(summer_deinit) struct summer summer = { 0 };
    TRY(summer_init(&summer, run));
    if ((int64_t)summer.totals.count > vec_last(&run->parts)->sample_count / LEAST_FOLDING)
        return NULL;
    struct error *error = store_tables(database, &summer);
    if (error)
        succeeded(database_execute(database, "ROLLBACK"));
    return error;
}
