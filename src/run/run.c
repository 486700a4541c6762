#include "run/run.h"

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "run/database.h"
#include "run/identity.h"
#include "run/namesakes.h"
#include "run/redaction.h"

// The state of loading one file after another into a run.
struct loader {
    struct run *run;
    enum run_table end;
    bool is_merging;
    int64_t cost_sum;
    struct identity_index known[RUN_SAMPLES];
    enum run_table table;            // that is being read
    struct u32_vec ids[RUN_SAMPLES]; // in the run, by id in the current file; only if merging
};

static void loader_deinit(struct loader *loader)
{
    for (enum run_table table = 0; table < RUN_SAMPLES; table++) {
        identity_index_deinit(&loader->known[table]);
        vec_deinit(&loader->ids[table]);
    }
}

// The row is not counted yet, so nothing can refer to it.
static void *begin_row(struct run *run, enum run_table table)
{
    struct run_rows *rows = &run->tables[table];
    size_t size = schema[table].row_size;
    if (rows->count == rows->capacity)
        rows->items = vec_grow(rows->items, &rows->capacity, rows->count + 1, size);
    return memset((char *)rows->items + rows->count * size, 0, size);
}

static struct run *run_create(void)
{
    struct run *run = new_object(struct run);
    for (enum run_table table = 0; table < RUN_SAMPLES; table++) {
        begin_row(run, table);
        run->tables[table].count++;
    }
    vec_resize(&run->parts, 1);
    return run;
}

void run_destroy(struct run *run)
{
    array_foreach (rows, run->tables)
        free(rows->items);
    vec_foreach (part, &run->parts) {
        vec_deinit(&part->metrics);
        vec_deinit(&part->periods);
    }
    vec_deinit(&run->parts);
    id_map_deinit(&run->source_by_line);
    id_map_deinit(&run->stride_by_frame);
    strset_deinit(&run->strings);
    free(run->is_dropped);
    free(run);
}

// A file that is loaded alone keeps its ids.
static size_t count_ids(const struct loader *loader, enum run_table table)
{
    return loader->is_merging ? loader->ids[table].count : loader->run->tables[table].count;
}

static uint32_t id_in_run(const struct loader *loader, enum run_table table, uint32_t id)
{
    return loader->is_merging ? loader->ids[table].items[id] : id;
}

// Only rows already read have an id, so a chain of callers or parents cannot be a circle.
static struct error *translate_references(const struct loader *loader,
                                          const struct schema_table *table, void *row)
{
    for (size_t i = 0; i < table->field_count; i++) {
        const struct schema_field *field = &table->fields[i];
        if (field->type != FIELD_REFERENCE)
            continue;
        uint32_t *id = (uint32_t *)((char *)row + field->offset);
        if (*id >= count_ids(loader, field->target))
            return error_new("%s.%s refers to a missing row, %u", table->name, field->name, *id);
        *id = id_in_run(loader, field->target, *id);
    }
    return NULL;
}

// Keeps the row that was begun, unless an earlier file had the same. Gives its id.
static uint32_t settle_row(struct loader *loader, enum run_table table, const void *row)
{
    struct run_rows *rows = &loader->run->tables[table];
    if (!loader->is_merging || !schema[table].identity)
        return (uint32_t)rows->count++;
    uint32_t *id = identity_index_get(&loader->known[table], &schema[table], row);
    if (!*id)
        *id = (uint32_t)rows->count++;
    return *id;
}

// A recording may not know how many samples it lost, but a total always knows its figures.
static struct error *check_costs(struct loader *loader, enum run_table table, const void *row)
{
    if (table == RUN_RECORDINGS) {
        const struct run_recording *recording = row;
        TRY(schema_check_cost(MAX(recording->lost, 0), &loader->cost_sum));
        return schema_check_cost(MAX(recording->throttled, 0), &loader->cost_sum);
    }
    if (table != RUN_TOTALS)
        return NULL;
    const struct run_total *total = row;
    TRY(schema_check_cost(total->samples, &loader->cost_sum));
    return schema_check_cost(total->amount, &loader->cost_sum);
}

static struct error *load_row(void *context, sqlite3_value **columns)
{
    struct loader *loader = context;
    enum run_table table = loader->table;
    const struct schema_table *shape = &schema[table];
    size_t next = count_ids(loader, table);
    if (!shape->key && sqlite3_value_int64(columns[shape->field_count]) != (int64_t)next)
        return error_new("%s lacks row %zu", shape->name, next);

    void *row = begin_row(loader->run, table);
    TRY(schema_read_row(shape, columns, &loader->run->strings, row));
    TRY(translate_references(loader, shape, row));
    TRY(check_costs(loader, table, row));
    if (table == RUN_METRICS)
        vec_push(&vec_last(&loader->run->parts)->periods, ((struct run_metric *)row)->period);
    uint32_t id = settle_row(loader, table, row);
    if (loader->is_merging)
        vec_push(&loader->ids[table], id);
    return NULL;
}

static struct error *load_table(struct loader *loader, sqlite3 *database, enum run_table table)
{
    AUTO_FREE char *columns = schema_columns_sql(&schema[table]);
    loader->table = table;
    vec_resize(&loader->ids[table], 1);
    return database_scan(database, columns, schema[table].name, load_row, loader);
}

static struct error *count_samples(sqlite3 *database, int64_t *count)
{
    AUTO_PTR(sqlite3_finalize) sqlite3_stmt *select = NULL;
    TRY(database_prepare(database, "SELECT max(rowid) FROM sample", &select));
    if (sqlite3_step(select) != SQLITE_ROW)
        return database_error(database);
    *count = sqlite3_column_int64(select, 0);
    return NULL;
}

static struct error *load_tables(struct loader *loader, sqlite3 *database, struct run_part *part)
{
    struct run *run = loader->run;
    for (enum run_table table = 0; table < RUN_SAMPLES; table++)
        part->bases[table] = (uint32_t)run->tables[table].count - 1;
    vec_resize(&part->periods, 1);
    for (enum run_table table = 0; table < loader->end; table++)
        TRY(load_table(loader, database, table));
    if (run->recordings.count != run->parts.count)
        return error_new("it does not hold exactly one recording");
    part->started = vec_last(&run->recordings)->started;
    part->context_count = (uint32_t)run->contexts.count - 1 - part->bases[RUN_CONTEXTS];
    for (uint32_t id = 0; id < part->periods.count; id++)
        vec_push(&part->metrics, id_in_run(loader, RUN_METRICS, id));
    return count_samples(database, &part->sample_count);
}

static struct error *load_file(struct loader *loader, const char *path)
{
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(database_open_run(path, &database));
    struct run_part part = { .path = strset_intern(&loader->run->strings, path) };
    return database_damaged(load_tables(loader, database, vec_push(&loader->run->parts, part)),
                            path);
}

static uint64_t line_key(uint32_t file, uint32_t line)
{
    return (uint64_t)file << 32 | line;
}

void run_index_sources(struct run *run)
{
    id_map_deinit(&run->source_by_line);
    run_foreach (source, &run->sources) {
        uint64_t key = line_key(source->file, source->line);
        if (source->line)
            *id_map_get(&run->source_by_line, key, NULL) = run_id(&run->sources, source);
    }
}

static void index_strides(struct run *run)
{
    run_foreach (stride, &run->strides) {
        uint32_t *best = id_map_get(&run->stride_by_frame, stride->frame, NULL);
        if (stride->steps > run->strides.items[*best].steps)
            *best = run_id(&run->strides, stride);
    }
}

static void mask_secrets(struct run *run, const char **command)
{
    AUTO_FREE char *masked = *command ? redact_secrets(*command) : NULL;
    *command = strset_intern(&run->strings, masked);
}

// A file of format 1 has commands as they were given, and a page made of it must not.
static void mask_commands(struct run *run)
{
    run_foreach (recording, &run->recordings)
        mask_secrets(run, &recording->command);
    run_foreach (process, &run->processes)
        mask_secrets(run, &process->command);
}

static struct error *load(const struct string_vec *paths, enum run_table end, struct run **result)
{
    AUTO_PTR(run_destroy) struct run *run = run_create();
    AUTO(loader_deinit) struct loader loader = { run, end, .is_merging = paths->count > 1 };
    AUTO(progress_end) struct progress progress = progress_begin("Reading runs", paths->count);
    vec_foreach (path, paths) {
        TRY(load_file(&loader, *path));
        progress_add(&progress, 1);
    }
    mask_commands(run);
    run_index_sources(run);
    index_strides(run);
    namesakes_resolve(run);
    *result = take(&run);
    return NULL;
}

struct error *run_load(const struct string_vec *paths, struct run **result)
{
    return load(paths, RUN_SAMPLES, result);
}

struct error *run_load_head(const char *path, enum run_table end, struct run **result)
{
    return load(&(struct string_vec){ .items = &path, .count = 1 }, end, result);
}

uint32_t run_find_metric(const struct run *run, const char *name)
{
    run_foreach (metric, &run->metrics) {
        if (text_equal(metric->name, name))
            return run_id(&run->metrics, metric);
    }
    return 0;
}

bool run_has_time_samples(const struct run *run)
{
    uint32_t time = run_find_metric(run, "time");
    return time && run->metrics.items[time].is_sampled;
}

const struct run_part *run_part_of_row(const struct run *run, enum run_table table, uint32_t id)
{
    size_t low = 1;
    size_t high = run->parts.count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (run->parts.items[middle].bases[table] < id)
            low = middle;
        else
            high = middle - 1;
    }
    return &run->parts.items[low];
}

const char *run_source_line(const struct run *run, uint32_t file, uint32_t line)
{
    const uint32_t *source = id_map_find(&run->source_by_line, line_key(file, line));
    return source ? run->sources.items[*source].text : NULL;
}

const char *run_module_name(const struct run *run, uint32_t module)
{
    return module ? path_base(run->modules.items[module].path) : NULL;
}
