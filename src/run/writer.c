#include "run/writer.h"

#include "base/map.h"
#include "run/blank.h"
#include "run/database.h"
#include "run/identity.h"
#include "run/inserter.h"
#include "run/redaction.h"

// Stacks and contexts remembered, at about 40 bytes each. Some programs never stop making new ones.
#define INTERN_LIMIT 390000

// How long a commit waits for someone who is reading the file, if it is not the last.
#define COMMIT_PATIENCE_MS 20
#define LAST_COMMIT_PATIENCE_MS 60000

struct total_key {
    uint32_t context;
    uint32_t metric;
};

MAP_TYPE(stack_map, struct run_stack, uint32_t);
MAP_TYPE(context_map, struct run_context, uint32_t);
MAP_TYPE(total_map, struct total_key, struct run_total);

struct run_writer {
    char *path;
    char *command; // the recording's, secrets and all
    sqlite3 *database;
    struct error *failure;
    bool is_changing; // a transaction is open
    struct row_inserter inserter;
    struct {
        uint32_t last_id;
        struct identity_index index;
    } tables[RUN_TABLE_COUNT];
    struct stack_map stacks;
    struct context_map contexts;
    struct total_map growth; // of totals, since the last commit
    VEC(int64_t) periods;    // by metric
    struct u64_vec sums;     // likewise
};

static struct error *prepare_table(struct run_writer *writer, enum run_table table)
{
    static const char add_to_total[] = "ON CONFLICT DO UPDATE SET "
                                       "samples = samples + excluded.samples, "
                                       "amount = amount + excluded.amount";
    bool is_bulky = table == RUN_FRAMES || table == RUN_STACKS || table == RUN_CONTEXTS ||
                    table == RUN_TOTALS || table == RUN_SAMPLES;
    return row_batch_init(&writer->inserter.batches[table], writer->database, &schema[table],
                          table == RUN_TOTALS ? add_to_total : "", is_bulky);
}

// With a rollback journal, unlike a write-ahead log, the run is one whole file between commits,
// and works on NFS. Only payoff's death need be survived, not the machine's, so nothing is synced.
static struct error *begin(struct run_writer *writer)
{
    TRY(database_execute(writer->database, "PRAGMA synchronous = OFF; PRAGMA cache_size = -8000;"
                                           "PRAGMA temp_store = MEMORY; BEGIN;"
                                           "DELETE FROM metric")); // the blank run's
    writer->is_changing = true;
    for (enum run_table table = 0; table < RUN_TABLE_COUNT; table++)
        TRY(prepare_table(writer, table));
    sqlite3_busy_timeout(writer->database, COMMIT_PATIENCE_MS);
    return NULL;
}

struct error *run_writer_create(const char *path, struct run_writer **result)
{
    TRY(blank_run_replace(path));
    AUTO_PTR(run_writer_destroy) struct run_writer *writer = new_object(struct run_writer);
    writer->path = xstrdup(path);
    TRY(database_open(path, SQLITE_OPEN_READWRITE, &writer->database));
    writer->inserter.database = writer->database;
    TRY(error_wrap(begin(writer), "cannot write %s", path));
    *result = take(&writer);
    return NULL;
}

void run_writer_destroy(struct run_writer *writer)
{
    row_inserter_deinit(&writer->inserter);
    array_foreach (table, writer->tables)
        identity_index_deinit(&table->index);
    sqlite3_close(writer->database);
    stack_map_deinit(&writer->stacks);
    context_map_deinit(&writer->contexts);
    total_map_deinit(&writer->growth);
    vec_deinit(&writer->periods);
    vec_deinit(&writer->sums);
    error_destroy(writer->failure);
    free(writer->command);
    free(writer->path);
    free(writer);
}

// Every collector's commands pass through here, so that none can store a secret.
static void add_recording(struct run_writer *writer, uint32_t id, struct run_recording row)
{
    free(writer->command);
    writer->command = xstrdup(row.command);
    AUTO_FREE char *command = redact_secrets(row.command);
    row.command = command;
    row_inserter_add(&writer->inserter, RUN_RECORDINGS, id, &row);
}

static void add_process(struct run_writer *writer, uint32_t id, struct run_process row)
{
    AUTO_FREE char *command =
        row.command ? redact_process(row.command, row.name ?: "", writer->command ?: "") : NULL;
    row.command = command;
    row_inserter_add(&writer->inserter, RUN_PROCESSES, id, &row);
}

void run_writer_replace(struct run_writer *writer, enum run_table table, uint32_t id,
                        const void *row)
{
    if (!writer->failure && !writer->is_changing) {
        writer->failure = database_execute(writer->database, "BEGIN");
        writer->is_changing = true;
    }
    if (writer->failure)
        return;
    if (table == RUN_RECORDINGS)
        add_recording(writer, id, *(const struct run_recording *)row);
    else if (table == RUN_PROCESSES)
        add_process(writer, id, *(const struct run_process *)row);
    else
        row_inserter_add(&writer->inserter, table, id, row);
}

uint32_t run_writer_add(struct run_writer *writer, enum run_table table, const void *row)
{
    uint32_t id = ++writer->tables[table].last_id;
    run_writer_replace(writer, table, id, row);
    if (table == RUN_METRICS)
        vec_push(&writer->periods, ((const struct run_metric *)row)->period);
    return id;
}

uint32_t run_writer_intern(struct run_writer *writer, enum run_table table, const void *row)
{
    uint32_t *id = identity_index_get(&writer->tables[table].index, &schema[table], row);
    if (!*id)
        *id = run_writer_add(writer, table, row);
    return *id;
}

uint32_t run_writer_stack(struct run_writer *writer, uint32_t caller, uint32_t frame)
{
    if (writer->stacks.count >= INTERN_LIMIT)
        stack_map_deinit(&writer->stacks);
    struct run_stack stack = { caller, frame };
    uint32_t *id = stack_map_get(&writer->stacks, stack, NULL);
    if (!*id)
        *id = run_writer_add(writer, RUN_STACKS, &stack);
    return *id;
}

uint32_t run_writer_context(struct run_writer *writer, struct run_context context)
{
    if (writer->contexts.count >= INTERN_LIMIT)
        context_map_deinit(&writer->contexts);
    uint32_t *id = context_map_get(&writer->contexts, context, NULL);
    if (!*id)
        *id = run_writer_add(writer, RUN_CONTEXTS, &context);
    return *id;
}

void run_writer_cost(struct run_writer *writer, const struct run_total *cost)
{
    struct total_key key = { cost->context, cost->metric };
    struct run_total *growth = total_map_get(&writer->growth, key, NULL);
    growth->context = cost->context;
    growth->metric = cost->metric;
    growth->samples += cost->samples;
    growth->amount += cost->amount;
}

void run_writer_sample(struct run_writer *writer, const struct run_sample *sample)
{
    struct run_sample stored = *sample;
    if (sample->amount == writer->periods.items[sample->metric - 1])
        stored.amount = RUN_UNKNOWN; // NULL takes no room
    run_writer_add(writer, RUN_SAMPLES, &stored);
    run_writer_cost(writer, &(struct run_total){ sample->context, sample->metric,
                                                 !sample->is_from_clock, sample->amount });
}

void run_writer_note(struct run_writer *writer, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    run_writer_intern(writer, RUN_NOTES, &(struct run_note){ text });
}

void run_writer_store_totals(struct run_writer *writer)
{
    vec_foreach (growth, &writer->growth) {
        run_writer_add(writer, RUN_TOTALS, &growth->value);
        if (growth->key.metric >= writer->sums.count)
            vec_resize(&writer->sums, growth->key.metric + 1);
        writer->sums.items[growth->key.metric] += (uint64_t)growth->value.amount;
    }
    total_map_deinit(&writer->growth);
}

void run_writer_sums(struct run_writer *writer, struct u64_vec *sums)
{
    run_writer_store_totals(writer);
    vec_foreach (sum, &writer->sums)
        vec_push(sums, *sum);
    vec_resize(sums, writer->tables[RUN_METRICS].last_id + 1);
}

static void store_pending(struct run_writer *writer)
{
    run_writer_store_totals(writer);
    if (!writer->failure)
        writer->failure = row_inserter_flush(&writer->inserter);
}

// Totals are summed again, so that they stay equal to their rounded samples.
void run_writer_scale(struct run_writer *writer, uint32_t metric, double factor)
{
    store_pending(writer);
    AUTO_FREE char *sql = xasprintf(
        "%1$s UPDATE metric SET period = round(period * %2$.17g) WHERE id = %3$u;"
        "UPDATE sample SET amount = round(amount * %2$.17g) WHERE metric = %3$u AND amount NOTNULL;"
        "UPDATE total SET amount = scaled.amount FROM ("
        "  SELECT context, sum(coalesce(amount, (SELECT period FROM metric WHERE id = %3$u)))"
        "  AS amount FROM sample WHERE metric = %3$u GROUP BY context) AS scaled "
        "WHERE total.context = scaled.context AND total.metric = %3$u",
        writer->is_changing ? "" : "BEGIN;", factor, metric);
    writer->is_changing = true;
    if (!writer->failure)
        writer->failure = database_execute(writer->database, sql);
}

void run_writer_commit(struct run_writer *writer)
{
    store_pending(writer);
    if (writer->failure || !writer->is_changing)
        return;
    int code = sqlite3_exec(writer->database, "COMMIT", NULL, NULL, NULL);
    writer->is_changing = code == SQLITE_BUSY; // the next commit takes it along
    if (code != SQLITE_OK && code != SQLITE_BUSY)
        writer->failure = database_error(writer->database);
}

struct error *run_writer_finish(struct run_writer *writer)
{
    sqlite3_busy_timeout(writer->database, LAST_COMMIT_PATIENCE_MS);
    run_writer_commit(writer);
    if (!writer->failure && writer->is_changing)
        writer->failure = error_new("another program keeps it locked");
    return error_wrap(take(&writer->failure), "cannot write %s", writer->path);
}
