// Streams the samples of a loaded run from its files, one file at a time.
#include <inttypes.h>

#include "base/progress.h"
#include "run/database.h"
#include "run/run.h"
#include "run/schema.h"

// Visits mostly wait for memory, and those that follow each other closely can wait together.
#define BATCH 512

struct scan {
    const struct run *run;
    run_sample_visitor *visit;
    void *context;
    struct progress progress;
    const struct run_part *part;
    int64_t cost_sum;
    struct error *refusal; // the visitor's
    size_t count;
    struct run_sample batch[BATCH];
};

static struct error *check_unchanged(const struct run_part *part, sqlite3 *database)
{
    AUTO_PTR(sqlite3_finalize) sqlite3_stmt *select = NULL;
    TRY(database_prepare(database, "SELECT started FROM recording", &select));
    if (sqlite3_step(select) == SQLITE_ROW &&
        (part->started == RUN_UNKNOWN || sqlite3_column_int64(select, 0) == part->started))
        return NULL;
    return error_new("%s was replaced while it was being read. Try again", part->path);
}

static struct error *read_sample(struct scan *scan, sqlite3_value **columns,
                                 struct run_sample *sample)
{
    const struct run_part *part = scan->part;
    TRY(schema_read_row(&schema[RUN_SAMPLES], columns, NULL, sample));
    if (sample->context > part->context_count || sample->metric >= part->metrics.count)
        return error_new("a sample refers to a missing row");
    if (sample->amount == RUN_UNKNOWN)
        sample->amount = part->periods.items[sample->metric];
    sample->context += part->bases[RUN_CONTEXTS];
    sample->metric = part->metrics.items[sample->metric];
    return schema_check_cost(sample->amount, &scan->cost_sum);
}

static struct error *deliver_batch(struct scan *scan)
{
    size_t count = scan->count;
    scan->count = 0;
    for (size_t i = 0; i < count && !scan->refusal; i++)
        scan->refusal = scan->visit(scan->context, &scan->batch[i]);
    progress_add(&scan->progress, count);
    return scan->refusal ? error_new("the scan was called off") : NULL;
}

static struct error *take_sample(void *context, sqlite3_value **columns)
{
    struct scan *scan = context;
    struct run_sample *sample = &scan->batch[scan->count++];
    *sample = (struct run_sample){ 0 };
    TRY(read_sample(scan, columns, sample));
    __builtin_prefetch(&scan->run->contexts.items[sample->context]);
    return scan->count == BATCH ? deliver_batch(scan) : NULL;
}

static struct error *scan_part(struct scan *scan, const struct run_part *part)
{
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(database_open_run(part->path, &database));
    TRY(check_unchanged(part, database));
    AUTO_FREE char *columns = schema_columns_sql(&schema[RUN_SAMPLES]);
    AUTO_FREE char *source = xasprintf("sample WHERE rowid <= %" PRId64, part->sample_count);
    scan->part = part;
    struct error *error =
        database_scan(database, columns, source, take_sample, scan) ?: deliver_batch(scan);
    if (!scan->refusal)
        return database_damaged(error, part->path);
    error_destroy(error);
    return scan->refusal;
}

struct error *run_scan_samples(const struct run *run, run_sample_visitor *visit, void *context)
{
    uint64_t count = 0;
    run_foreach (part, &run->parts)
        count += (uint64_t)part->sample_count;
    struct scan scan = { run, visit, context,
                         .progress = progress_begin("Reading samples", count) };
    struct error *error = NULL;
    for (size_t part = 1; part < run->parts.count && !error; part++)
        error = scan_part(&scan, &run->parts.items[part]);
    progress_end(&scan.progress);
    return error;
}
