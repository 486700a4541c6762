#include "workflow/stat_sim.h"

#include "base/text.h"
#include "run/run.h"
#include "workflow/sim.h"

struct sum_key {
    uint32_t thread;
    uint32_t region;
    uint32_t metric;
};

MAP_TYPE(sum_map, struct sum_key, int64_t);

static void add(struct readout *readout, struct figure_reading figure)
{
    readout_add(readout, figure);
    figure.tid = 0;
    readout_add(readout, figure);
}

// The simulator has a metric for each precision and width that ran, and groups want two.
static void add_metric(struct readout *readout, struct figure_reading figure)
{
    const char *name = figure.name;
    double amount = figure.amount;
    if (!text_starts_with(name, "flops_"))
        add(readout, figure);
    figure.name = "flops_dp";
    figure.amount = text_starts_with(name, "flops_double") ? amount : 0;
    add(readout, figure);
    figure.name = "flops_sp";
    figure.amount = text_starts_with(name, "flops_single") ? amount : 0;
    add(readout, figure);
}

// What the simulator did not count in a place is a true 0 there, so each place gets every metric.
static void sum_totals(const struct run *run, struct sum_map *sums)
{
    run_foreach (total, &run->totals) {
        const struct run_context *context = &run->contexts.items[total->context];
        struct sum_key key = { context->thread, context->region, total->metric };
        bool is_new;
        *sum_map_get(sums, key, &is_new) += total->amount;
        for (key.metric = 1; is_new && key.metric < run->metrics.count; key.metric++)
            sum_map_get(sums, key, NULL);
    }
}

static void read_run(const struct run *run, struct readout *readout)
{
    AUTO(sum_map_deinit) struct sum_map sums = { 0 };
    sum_totals(run, &sums);
    vec_foreach (sum, &sums) {
        const struct run_thread *thread = &run->threads.items[sum->key.thread];
        struct figure_reading figure = {
            (pid_t)thread->tid, NULL,      run->metrics.items[sum->key.metric].name, RUN_UNIT_COUNT,
            (double)sum->value, .share = 1
        };
        if (text_equal(figure.name, "calls")) // of functions; a region's are its own
            continue;
        readout_add_thread(readout, (pid_t)run->processes.items[thread->process].pid, figure.tid);
        add_metric(readout, figure);
        for (uint32_t id = sum->key.region; id; id = run->regions.items[id].parent) {
            figure.region = run->regions.items[id].name;
            add_metric(readout, figure);
        }
    }
}

struct error *simulated_read(const struct counting_options *counting, const char *neighbour,
                             struct readout *readout, struct run_writer *writer)
{
    AUTO_FREE char *output = xasprintf("%s.%d.simulated", neighbour, getpid());
    struct simulation_options options = {
        .argv = counting->argv,
        .output = output,
        .is_scratch = true,
        .follows = counting->follows,
        .plan = *counting->models,
    };
    options.catalog.omits_source = true;
    struct simulation_result result;
    struct error *error = simulation_run(&options, &result);
    free(result.path);
    AUTO_PTR(run_destroy) struct run *run = NULL;
    const char *path = output;
    if (!error)
        error = run_load(&(struct string_vec){ .items = &path, .count = 1 }, &run);
    unlink(output);
    if (error)
        return error;
    read_run(run, readout);
    run_foreach (note, &run->notes)
        run_writer_note(writer, "%s", note->text);
    if (result.exit_status)
        run_writer_note(writer, "The simulated run ended with status %d.", result.exit_status);
    return NULL;
}
