#include "run/scan.h"

#include "base/progress.h"
#include "run/database.h"

struct translator {
    const struct run_part *part;
    int64_t *cost_sum;
    rows_visitor *visit;
    void *context;
};

#define PLACE(member) #member, offsetof(struct run_sample, member)

static const struct schema_field sample_cost_fields[] = {
    { PLACE(context), FIELD_REFERENCE, RUN_CONTEXTS, true },
    { PLACE(metric), FIELD_REFERENCE, RUN_METRICS, true },
    { PLACE(amount), .type = FIELD_INT64 },
    { PLACE(is_from_clock), .type = FIELD_BOOL },
};

static const struct schema_table sample_cost_table = {
    "sample",  sizeof(struct run_sample), sample_cost_fields, ARRAY_SIZE(sample_cost_fields),
    .key = "", .is_packed = true,
};

struct error *part_open(const struct run_part *part, sqlite3 **database)
{
    TRY(database_open_run(part->path, database));
    AUTO_PTR(sqlite3_finalize) sqlite3_stmt *select = NULL;
    TRY(database_prepare(*database, "SELECT started FROM recording", &select));
    if (sqlite3_step(select) == SQLITE_ROW &&
        (part->started == RUN_UNKNOWN || sqlite3_column_int64(select, 0) == part->started))
        return NULL;
    return error_new("%s was replaced while it was being read. Try again", part->path);
}

static struct error *translate_samples(void *context, void *rows, size_t count)
{
    const struct translator *translator = context;
    const struct run_part *part = translator->part;
    for (struct run_sample *sample = rows, *end = sample + count; sample < end; sample++) {
        if (sample->context > part->context_count || sample->metric >= part->metrics.count)
            return error_new("a sample refers to a missing row");
        if (sample->amount == RUN_UNKNOWN)
            sample->amount = part->periods.items[sample->metric];
        sample->context += part->bases[RUN_CONTEXTS];
        sample->metric = part->metrics.items[sample->metric];
        TRY(schema_check_cost(sample->amount, translator->cost_sum));
    }
    return translator->visit(translator->context, rows, count);
}

struct error *part_read_samples(const struct run_part *part, sqlite3 *database, bool has_details,
                                int64_t *cost_sum, rows_visitor *visit, void *context)
{
    return table_read(database, has_details ? &schema[RUN_SAMPLES] : &sample_cost_table,
                      part->sample_count, NULL, translate_samples,
                      &(struct translator){ part, cost_sum, visit, context });
}

static struct error *translate_totals(void *context, void *rows, size_t count)
{
    const struct translator *translator = context;
    const struct run_part *part = translator->part;
    for (struct run_total *total = rows, *end = total + count; total < end; total++) {
        if (total->context > part->context_count || total->metric >= part->metrics.count)
            return error_new("a total refers to a missing row");
        total->context += part->bases[RUN_CONTEXTS];
        total->metric = part->metrics.items[total->metric];
        TRY(schema_check_cost(total->samples, translator->cost_sum));
        TRY(schema_check_cost(total->amount, translator->cost_sum));
    }
    return translator->visit(translator->context, rows, count);
}

struct error *part_read_totals(const struct run_part *part, sqlite3 *database, int64_t *cost_sum,
                               rows_visitor *visit, void *context)
{
    return table_read(database, &schema[RUN_TOTALS], part->total_count, NULL, translate_totals,
                      &(struct translator){ part, cost_sum, visit, context });
}

struct scan {
    const struct run *run;
    run_sample_visitor *visit;
    void *context;
    struct progress progress;
    int64_t cost_sum;
    bool is_refused; // the error is the visitor's, and not the file's
};

// Visits mostly wait for memory, and those that follow each other closely can wait together.
static struct error *visit_samples(void *context, void *rows, size_t count)
{
    struct scan *scan = context;
    const struct run_sample *samples = rows;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&scan->run->contexts.items[samples[i].context]);
    struct error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = scan->visit(scan->context, &samples[i]);
    scan->is_refused = error;
    progress_add(&scan->progress, count);
    return error;
}

static struct error *scan_part(struct scan *scan, const struct run_part *part)
{
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(part_open(part, &database));
    struct error *error =
        part_read_samples(part, database, true, &scan->cost_sum, visit_samples, scan);
    return scan->is_refused ? error : database_damaged(error, part->path);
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
