// Copies a run file of any format into the current one, which is smaller and quicker to read.
#include "import/job.h"
#include "run/run.h"

struct copier {
    struct run *run; // whose totals come down to what has no sample
    struct run_writer *writer;
    struct id_map totals; // by context and metric
    bool *has_samples;    // by total
};

static void copier_deinit(struct copier *copier)
{
    id_map_deinit(&copier->totals);
    free(copier->has_samples);
}

bool is_sqlite_file(struct cursor bytes)
{
    return strcmp(cursor_string(&bytes), "SQLite format 3") == 0;
}

static uint64_t total_key(uint32_t context, uint32_t metric)
{
    return (uint64_t)context << 32 | metric;
}

static struct error *copy_sample(void *context, const struct run_sample *sample)
{
    struct copier *copier = context;
    const uint32_t *id = id_map_find(&copier->totals, total_key(sample->context, sample->metric));
    struct run_total *total = &copier->run->totals.items[id ? *id : 0];
    total->samples -= !sample->is_from_clock;
    total->amount -= sample->amount;
    if (!id || total->samples < 0 || total->amount < 0)
        return error_new("it is damaged: its samples come to more than its totals");
    copier->has_samples[*id] = true;
    run_writer_sample(copier->writer, sample);
    return NULL;
}

static struct error *copy_costs(struct run *run, struct run_writer *writer)
{
    AUTO(copier_deinit)
    struct copier copier = { run, writer, .has_samples = new_array(bool, run->totals.count) };
    run_foreach (total, &run->totals) {
        *id_map_get(&copier.totals, total_key(total->context, total->metric), NULL) =
            run_id(&run->totals, total);
    }
    TRY(run_scan_samples(run, copy_sample, &copier));
    run_foreach (total, &run->totals) {
        if (total->samples || total->amount || !copier.has_samples[run_id(&run->totals, total)])
            run_writer_cost(writer, total);
    }
    return NULL;
}

struct error *import_run_file(const struct import_job *job)
{
    const char *path = job->options->input;
    if (strcmp(path, "-") == 0)
        return error_new("a run file cannot be read from a pipe. Give its name");
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(run_load(&(struct string_vec){ .items = &path, .count = 1 }, &run));
    run->recordings.items[1].label = job->options->label ?: run->recordings.items[1].label;
    for (enum run_table table = 0; table < RUN_TOTALS; table++) {
        for (uint32_t id = 1; id < run->tables[table].count; id++)
            run_writer_add(job->writer, table, run_row(run, table, id));
    }
    return copy_costs(run, job->writer);
}
