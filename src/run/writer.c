#include "run/writer.h"

#include <math.h>

#include "base/map.h"
#include "run/database.h"
#include "run/empty_run.h"
#include "run/identity.h"
#include "run/redaction.h"
#include "run/stored_sums.h"
#include "run/table_writer.h"

// Stacks and contexts remembered, at about 40 bytes each. Some programs never stop making new ones.
#define INTERN_LIMIT 390000

// A run with fewer samples is read in an instant without stored sums.
#define LEAST_SAMPLES_SUMMED 200000

// How long a commit waits for someone who is reading the file, if it is not the last.
#define COMMIT_PATIENCE_MS 20
#define LAST_COMMIT_PATIENCE_MS 60000

MAP_TYPE(stack_map, struct run_stack, uint32_t);
MAP_TYPE(context_map, struct run_context, uint32_t);

struct run_writer {
    char *path;
    char *command; // the recording's, secrets and all
    sqlite3 *database;
    struct error *failure;
    bool is_changing; // a transaction is open
    bool is_summed;   // nothing that sums rest on has changed since they were tried
    struct {
        struct table_writer rows;
        int64_t last_id;
        struct identity_index index;
    } tables[RUN_TABLE_COUNT];
    struct stack_map stacks;
    struct context_map contexts;
    VEC(int64_t) periods; // by metric
    struct u64_vec sums;  // likewise
};

// With a rollback journal, unlike a write-ahead log, the run is one whole file between commits,
// and works on NFS. Only payoff's death need be survived, not the machine's, so nothing is synced.
static struct error *begin(struct run_writer *writer)
{
    TRY(database_execute(writer->database, "PRAGMA synchronous = OFF; PRAGMA cache_size = -8000;"
                                           "PRAGMA temp_store = MEMORY; BEGIN;"
                                           "DELETE FROM metric")); // the empty run's
    writer->is_changing = true;
    for (enum run_table table = 0; table < RUN_TABLE_COUNT; table++)
        TRY(table_writer_init(&writer->tables[table].rows, writer->database, &schema[table]));
    sqlite3_busy_timeout(writer->database, COMMIT_PATIENCE_MS);
    return NULL;
}

struct error *run_writer_create(const char *path, struct run_writer **result)
{
    TRY(empty_run_replace(path));
    AUTO_PTR(run_writer_destroy) struct run_writer *writer = new_object(struct run_writer);
    writer->path = xstrdup(path);
    vec_resize(&writer->periods, 1);
    vec_resize(&writer->sums, 1);
    TRY(database_open(path, SQLITE_OPEN_READWRITE, &writer->database));
    TRY(error_wrap(begin(writer), "cannot write %s", path));
    *result = take(&writer);
    return NULL;
}

void run_writer_destroy(struct run_writer *writer)
{
    array_foreach (table, writer->tables) {
        table_writer_deinit(&table->rows);
        identity_index_deinit(&table->index);
    }
    sqlite3_close(writer->database);
    stack_map_deinit(&writer->stacks);
    context_map_deinit(&writer->contexts);
    vec_deinit(&writer->periods);
    vec_deinit(&writer->sums);
    error_destroy(writer->failure);
    free(writer->command);
    free(writer->path);
    free(writer);
}

// Returns whether writing goes on.
static bool begin_change(struct run_writer *writer, enum run_table table)
{
    if (!writer->failure && !writer->is_changing) {
        writer->failure = database_execute(writer->database, "BEGIN");
        writer->is_changing = true;
    }
    if (!writer->failure && writer->is_summed && schema[table].is_packed) {
        writer->failure = sums_drop(writer->database);
        writer->is_summed = false;
    }
    return !writer->failure;
}

static void put(struct run_writer *writer, enum run_table table, int64_t id, const void *row)
{
    if (begin_change(writer, table))
        writer->failure = table_writer_put(&writer->tables[table].rows, id, row);
}

// Every collector's commands pass through here, so that none can store a secret.
static void add_recording(struct run_writer *writer, uint32_t id, struct run_recording row)
{
    free(writer->command);
    writer->command = xstrdup(row.command);
    AUTO_FREE char *command = redact_secrets(row.command);
    row.command = command;
    put(writer, RUN_RECORDINGS, id, &row);
}

static void add_process(struct run_writer *writer, uint32_t id, struct run_process row)
{
    AUTO_FREE char *command =
        row.command ? redact_process(row.command, row.name ?: "", writer->command ?: "") : NULL;
    row.command = command;
    put(writer, RUN_PROCESSES, id, &row);
}

void run_writer_replace(struct run_writer *writer, enum run_table table, uint32_t id,
                        const void *row)
{
    if (table == RUN_RECORDINGS)
        add_recording(writer, id, *(const struct run_recording *)row);
    else if (table == RUN_PROCESSES)
        add_process(writer, id, *(const struct run_process *)row);
    else
        put(writer, table, id, row);
}

uint32_t run_writer_add(struct run_writer *writer, enum run_table table, const void *row)
{
    uint32_t id = (uint32_t)++writer->tables[table].last_id;
    run_writer_replace(writer, table, id, row);
    if (table == RUN_METRICS) {
        vec_push(&writer->periods, ((const struct run_metric *)row)->period);
        vec_push(&writer->sums, 0);
    }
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
    put(writer, RUN_TOTALS, ++writer->tables[RUN_TOTALS].last_id, cost);
    writer->sums.items[cost->metric] += (uint64_t)cost->amount;
}

void run_writer_sample(struct run_writer *writer, const struct run_sample *sample)
{
    struct run_sample stored = *sample;
    if (sample->amount == writer->periods.items[sample->metric])
        stored.amount = RUN_UNKNOWN; // NULL takes no room
    put(writer, RUN_SAMPLES, ++writer->tables[RUN_SAMPLES].last_id, &stored);
    writer->sums.items[sample->metric] += (uint64_t)sample->amount;
}

void run_writer_note(struct run_writer *writer, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    run_writer_intern(writer, RUN_NOTES, &(struct run_note){ text });
}

void run_writer_sums(struct run_writer *writer, struct u64_vec *sums)
{
    vec_foreach (sum, &writer->sums)
        vec_push(sums, *sum);
}

static struct error *scale(struct run_writer *writer, uint32_t metric, double factor)
{
    for (int64_t id = 1; id <= writer->tables[RUN_SAMPLES].last_id; id++) {
        void *row;
        TRY(table_writer_edit(&writer->tables[RUN_SAMPLES].rows, id, &row));
        struct run_sample *sample = row;
        if (sample->metric == metric && sample->amount != RUN_UNKNOWN)
            sample->amount = llround((double)sample->amount * factor);
    }
    AUTO_FREE char *sql =
        xasprintf("UPDATE metric SET period = round(period * %.17g) WHERE id = %u", factor, metric);
    return database_execute(writer->database, sql);
}

void run_writer_scale(struct run_writer *writer, uint32_t metric, double factor)
{
    if (begin_change(writer, RUN_SAMPLES))
        writer->failure = scale(writer, metric, factor);
}

void run_writer_commit(struct run_writer *writer)
{
    array_foreach (table, writer->tables)
        writer->failure = writer->failure ?: table_writer_flush(&table->rows);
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
    if (!writer->failure && !writer->is_summed &&
        writer->tables[RUN_SAMPLES].last_id >= LEAST_SAMPLES_SUMMED) {
        succeeded(sums_store(writer->database, writer->path)); // the run is whole without them
        writer->is_summed = true;
    }
    return error_wrap(take(&writer->failure), "cannot write %s", writer->path);
}
