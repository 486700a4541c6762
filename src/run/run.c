#include "run/run.h"

#include "base/file.h"
#include "base/text.h"
#include "run/schema.h"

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
    vec_deinit(&run->function_totals);
    free(run);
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

const void *run_row(const struct run *run, enum run_table table, uint32_t id)
{
    return (const char *)run->tables[table].items + id * schema[table].row_size;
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
