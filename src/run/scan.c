// Streams the samples of a loaded run from its files, one file at a time.
#include "base/progress.h"
#include "run/database.h"
#include "run/run.h"
#include "run/schema.h"

#define SAMPLES_BETWEEN_UPDATES 65536

struct scan {
    run_sample_visitor *visit;
    void *context;
    struct progress progress;
    int64_t cost_sum;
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

static struct error *read_sample(struct scan *scan, const struct run_part *part,
                                 sqlite3_stmt *select, struct run_sample *sample)
{
    TRY(schema_read_row(&schema[RUN_SAMPLES], select, NULL, sample));
    if (sample->context > part->context_count || sample->metric >= part->metrics.count)
        return error_new("a sample refers to a missing row");
    if (sample->amount == RUN_UNKNOWN)
        sample->amount = part->periods.items[sample->metric];
    sample->context += part->context_base;
    sample->metric = part->metrics.items[sample->metric];
    return schema_check_cost(sample->amount, &scan->cost_sum);
}

static struct error *scan_part(struct scan *scan, const struct run_part *part)
{
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(database_open_run(part->path, &database));
    TRY(check_unchanged(part, database));
    AUTO_FREE char *sql = schema_select_sql(&schema[RUN_SAMPLES]);
    AUTO_PTR(sqlite3_finalize) sqlite3_stmt *select = NULL;
    TRY(database_damaged(database_prepare(database, sql, &select), part->path));

    for (int64_t done = 1; done <= part->sample_count; done++) {
        int code = sqlite3_step(select);
        if (code != SQLITE_ROW)
            return code == SQLITE_DONE ? NULL
                                       : database_damaged(database_error(database), part->path);
        struct run_sample sample = { 0 };
        struct error *error = read_sample(scan, part, select, &sample);
        if (error)
            return database_damaged(error, part->path);
        TRY(scan->visit(scan->context, &sample));
        if (done % SAMPLES_BETWEEN_UPDATES == 0)
            progress_add(&scan->progress, SAMPLES_BETWEEN_UPDATES);
    }
    return NULL;
}

struct error *run_scan_samples(const struct run *run, run_sample_visitor *visit, void *context)
{
    uint64_t count = 0;
    run_foreach (part, &run->parts)
        count += (uint64_t)part->sample_count;
    struct scan scan = { visit, context, .progress = progress_begin("Reading samples", count) };
    struct error *error = NULL;
    for (size_t part = 1; part < run->parts.count && !error; part++)
        error = scan_part(&scan, &run->parts.items[part]);
    progress_end(&scan.progress);
    return error;
}
