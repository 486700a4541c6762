// Loads one file after another into a run, and checks all that it reads.
#include <sys/stat.h>

#include "base/huge_pages.h"
#include "base/progress.h"
#include "run/block.h"
#include "run/database.h"
#include "run/fold.h"
#include "run/identity.h"
#include "run/namesakes.h"
#include "run/redaction.h"
#include "run/scan.h"
#include "run/stored_sums.h"

struct loader {
    struct run *run;
    enum run_table end;
    bool may_fold;
    bool is_merging;
    int64_t cost_sum;
    int64_t inclusive_samples;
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

static void *add_rows(struct run *run, enum run_table table, size_t count)
{
    struct run_rows *rows = &run->tables[table];
    size_t size = schema[table].row_size;
    if (rows->count + count > rows->capacity)
        rows->items = vec_grow(rows->items, &rows->capacity, rows->count + count, size);
    rows->count += count;
    return (char *)rows->items + (rows->count - count) * size;
}

static struct run *run_create(void)
{
    struct run *run = new_object(struct run);
    for (enum run_table table = 0; table < RUN_SAMPLES; table++)
        memset(add_rows(run, table, 1), 0, schema[table].row_size);
    vec_resize(&run->parts, 1);
    return run;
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

static struct error *check_references(const struct loader *loader, const struct schema_table *table,
                                      const char *rows, size_t count)
{
    size_t counts[RUN_SAMPLES];
    for (size_t i = 0; i < table->field_count; i++)
        counts[table->fields[i].target] = count_ids(loader, table->fields[i].target);
    return schema_check_references(table, loader->table, counts, rows, count);
}

// Keeps the row, unless an earlier file had the same. Gives its id in the run.
static uint32_t merge_row(struct loader *loader, char *row)
{
    const struct schema_table *table = &schema[loader->table];
    for (size_t i = 0; i < table->field_count; i++) {
        const struct schema_field *field = &table->fields[i];
        if (field->type == FIELD_REFERENCE) {
            uint32_t *id = (uint32_t *)(row + field->offset);
            *id = id_in_run(loader, field->target, *id);
        }
    }
    uint32_t *id =
        table->identity ? identity_index_get(&loader->known[loader->table], table, row) : NULL;
    if (id && *id)
        return *id;
    uint32_t new_id = (uint32_t)loader->run->tables[loader->table].count;
    memcpy(add_rows(loader->run, loader->table, 1), row, table->row_size);
    if (id)
        *id = new_id;
    return new_id;
}

static struct error *load_rows(void *context, void *rows, size_t count)
{
    struct loader *loader = context;
    enum run_table table = loader->table;
    size_t size = schema[table].row_size;
    TRY(check_references(loader, &schema[table], rows, count));
    for (size_t i = 0; table == RUN_METRICS && i < count; i++)
        vec_push(&vec_last(&loader->run->parts)->periods, ((struct run_metric *)rows)[i].period);
    if (!loader->is_merging)
        memcpy(add_rows(loader->run, table, count), rows, count * size);
    for (size_t i = 0; loader->is_merging && i < count; i++)
        vec_push(&loader->ids[table], merge_row(loader, (char *)rows + i * size));
    return NULL;
}

static struct error *load_table(struct loader *loader, sqlite3 *database, enum run_table table,
                                const struct schema_table *source)
{
    loader->table = table;
    vec_resize(&loader->ids[table], 1);
    return table_read(database, source, ALL_ROWS, &loader->run->strings, load_rows, loader);
}

// All the tables before the stacks. A recording may not know how many samples it lost.
static struct error *load_head(struct loader *loader, sqlite3 *database, struct run_part *part)
{
    struct run *run = loader->run;
    for (enum run_table table = 0; table < RUN_SAMPLES; table++)
        part->bases[table] = (uint32_t)run->tables[table].count - 1;
    vec_resize(&part->periods, 1);
    for (enum run_table table = 0; table < MIN(loader->end, RUN_STACKS); table++)
        TRY(load_table(loader, database, table, &schema[table]));
    if (run->recordings.count != run->parts.count)
        return error_new("it does not hold exactly one recording");
    for (uint32_t id = 0; id < part->periods.count; id++)
        vec_push(&part->metrics, id_in_run(loader, RUN_METRICS, id));
    const struct run_recording *recording = vec_last(&run->recordings);
    part->started = recording->started;
    TRY(schema_check_cost(MAX(recording->lost, 0), &loader->cost_sum));
    return schema_check_cost(MAX(recording->throttled, 0), &loader->cost_sum);
}

// A row takes at least a bit of the file, so a count is no way to ask for any amount of memory.
static struct error *check_counts(const struct run_part *part)
{
    struct stat status;
    int64_t most = stat(part->path, &status) == 0 ? MIN(8 * status.st_size, INT32_MAX) : 0;
    return MAX(part->stack_count, part->context_count) > most ? error_new("it lacks rows") : NULL;
}

static struct error *count_rows(sqlite3 *database, struct run_part *part)
{
    TRY(table_count_rows(database, &schema[RUN_STACKS], &part->stack_count));
    TRY(table_count_rows(database, &schema[RUN_CONTEXTS], &part->context_count));
    TRY(table_count_rows(database, &schema[RUN_SAMPLES], &part->sample_count));
    part->total_count = ALL_ROWS;
    if (blocks_are_in(database))
        TRY(table_count_rows(database, &schema[RUN_TOTALS], &part->total_count));
    return check_counts(part);
}

static struct error *load_function_totals(void *context, void *rows, size_t count)
{
    struct loader *loader = context;
    TRY(check_references(loader, &function_total_table, rows, count));
    for (struct run_function_total *total = rows, *end = total + count; total < end; total++) {
        TRY(schema_check_cost(total->samples, &loader->inclusive_samples));
        TRY(schema_check_cost(total->amount, &(int64_t){ 0 }));
        vec_push(&loader->run->function_totals, *total);
    }
    return NULL;
}

static struct error *load_folded(struct loader *loader, sqlite3 *database)
{
    loader->run->is_folded = true;
    for (enum run_table table = RUN_STACKS; table <= RUN_TOTALS; table++) {
        struct schema_table source = folded_table(table);
        TRY(load_table(loader, database, table, &source));
    }
    run_foreach (total, &loader->run->totals) {
        TRY(schema_check_cost(total->samples, &loader->cost_sum));
        TRY(schema_check_cost(total->amount, &loader->cost_sum));
    }
    return table_read(database, &function_total_table, ALL_ROWS, NULL, load_function_totals,
                      loader);
}

static void reserve_rows(struct run *run, enum run_table table, int64_t count)
{
    struct run_rows *rows = &run->tables[table];
    size_t size = schema[table].row_size;
    rows->items = vec_grow(rows->items, &rows->capacity, rows->count + (size_t)count, size);
    prefer_huge_pages(rows->items, rows->capacity * size);
}

static struct error *load_tables(struct loader *loader, sqlite3 *database, struct run_part *part)
{
    TRY(load_head(loader, database, part));
    TRY(count_rows(database, part));
    if (loader->end < RUN_SAMPLES)
        return NULL;
    if (loader->may_fold && sums_are_in(database))
        return load_folded(loader, database);
    if (!loader->is_merging) {
        reserve_rows(loader->run, RUN_STACKS, part->stack_count);
        reserve_rows(loader->run, RUN_CONTEXTS, part->context_count);
        reserve_rows(loader->run, RUN_TOTALS, part->context_count);
    }
    TRY(load_table(loader, database, RUN_STACKS, &schema[RUN_STACKS]));
    TRY(load_table(loader, database, RUN_CONTEXTS, &schema[RUN_CONTEXTS]));
    part->context_count = (int64_t)count_ids(loader, RUN_CONTEXTS) - 1;
    return part_load_totals(loader->run, part, database, &loader->cost_sum);
}

static struct error *load_file(struct loader *loader, const char *path)
{
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(database_open_run(path, &database));
    struct run_part part = { .path = strset_intern(&loader->run->strings, path) };
    return database_damaged(load_tables(loader, database, vec_push(&loader->run->parts, part)),
                            path);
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

static struct error *load(struct loader *loader, const struct string_vec *paths,
                          struct run **result)
{
    AUTO_PTR(run_destroy) struct run *run = run_create();
    loader->run = run;
    loader->is_merging = paths->count > 1;
    AUTO(progress_end) struct progress progress = progress_begin("Reading runs", paths->count);
    vec_foreach (path, paths) {
        TRY(load_file(loader, *path));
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
    AUTO(loader_deinit) struct loader loader = { .end = RUN_SAMPLES };
    return load(&loader, paths, result);
}

struct error *run_load_head(const char *path, enum run_table end, struct run **result)
{
    AUTO(loader_deinit) struct loader loader = { .end = end };
    return load(&loader, &(struct string_vec){ .items = &path, .count = 1 }, result);
}

struct error *run_load_folded(const char *path, struct run **result)
{
    AUTO(loader_deinit) struct loader loader = { .end = RUN_SAMPLES, .may_fold = true };
    return load(&loader, &(struct string_vec){ .items = &path, .count = 1 }, result);
}
