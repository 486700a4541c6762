#include "workflow/post_run.h"

#include <math.h>

#include "base/clock.h"
#include "catalog/machine_rows.h"
#include "machine/ceilings/measure.h"
#include "machine/costs/measure.h"
#include "measure/replay/replay.h"
#include "measure/windows.h"

#define LONGEST_BUDGET_S 1e6

// The machine may take this much of the budget. The rest is for the program's own loops.
#define MACHINE_SHARE 0.6

// Replay plans for this much, but no more than half of what the machine leaves. A program that
// takes long to copy may have up to the second share of what is left.
#define REPLAY_SHARE 0.4
#define MOST_REPLAY_SHARE 0.8

// Windows of simulation take this much, but no more than half of what the machine leaves.
#define WINDOW_SHARE 0.25

static uint64_t deadline_after(double seconds)
{
    return clock_now() + (uint64_t)(fmin(seconds, LONGEST_BUDGET_S) * NS_PER_S);
}

static void add_ceilings(struct run_writer *writer, uint32_t machine, uint64_t deadline)
{
    AUTO(machine_profile_deinit) struct machine_profile profile = { 0 };
    AUTO(strset_deinit) struct strset notes = { 0 };
    ceilings_measure(&(struct ceilings_options){ .trust = TRUST_RECENT, .deadline = deadline },
                     &profile, &notes);
    machine_rows_add_ceilings(writer, machine, &profile.ceilings);
    vec_foreach (note, &notes.strings)
        run_writer_note(writer, "%s", *note);
    run_writer_commit(writer);
}

struct cost_sink {
    struct run_writer *writer;
    uint32_t machine;
};

static void add_insn_cost(void *context, const struct cost_fact *fact)
{
    const struct cost_sink *sink = context;
    struct run_insn_cost row = { sink->machine, fact->form, fact->quantity, fact->value,
                                 fact->is_noisy };
    run_writer_add(sink->writer, RUN_INSN_COSTS, &row);
}

static struct error *add_insn_costs(struct run_writer *writer, const char *path, uint32_t machine,
                                    const struct post_run_options *options, uint64_t deadline)
{
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(run_load(&(struct string_vec){ &path, 1, 1 }, &run));
    struct core_costs features = costs_host_features();
    AUTO(form_set_deinit) struct form_set forms = { 0 };
    options->list_forms(run, &features, &forms);
    if (!forms.count)
        return NULL;

    AUTO(cost_table_deinit) struct cost_table costs = { 0 };
    struct error *error = costs_measure(&forms, deadline, &costs);
    cost_table_list(&costs, add_insn_cost, &(struct cost_sink){ writer, machine });
    return error;
}

// Spends what is left of the budget on the hot loops.
static struct error *study_snapshots(struct run_writer *writer, struct catalog *catalog,
                                     const char *path, const struct snapshot_list *snapshots,
                                     const struct post_run_options *options, uint64_t deadline)
{
    run_writer_commit(writer);
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(run_load(&(struct string_vec){ &path, 1, 1 }, &run));
    double left = ns_to_seconds(deadline - MIN(clock_now(), deadline));
    replay_run(
        writer, catalog, run, snapshots,
        (struct replay_budget){ deadline_after(fmin(REPLAY_SHARE * options->budget, left / 2)),
                                deadline_after(MOST_REPLAY_SHARE * left) });
    if (!snapshots->count)
        return NULL;
    if (clock_now() >= deadline)
        return error_new("the budget ran out first. Give a larger --budget");
    run_writer_commit(writer);
    left = ns_to_seconds(deadline - MIN(clock_now(), deadline));
    windows_run(writer, catalog, run, snapshots, &options->experiments.functions,
                deadline_after(fmin(WINDOW_SHARE * options->budget, left / 2)));
    run_writer_commit(writer);
    experiments_run(writer, run, snapshots, &options->experiments, deadline);
    return NULL;
}

void post_run_collect(struct run_writer *writer, struct catalog *catalog, const char *path,
                      const struct snapshot_list *snapshots, const struct post_run_options *options)
{
    uint32_t machine = machine_rows_add_topology(writer, topology_of_host());
    run_writer_commit(writer);
    if (!options->measures)
        return;
    uint64_t deadline = deadline_after(options->budget);
    add_ceilings(writer, machine, deadline_after(MACHINE_SHARE * options->budget));
    AUTO_PTR(error_destroy)
    struct error *error = add_insn_costs(writer, path, machine, options, deadline);
    if (error)
        run_writer_note(writer, "Loops cannot be modelled: %s.", error->message);
    AUTO_PTR(error_destroy)
    struct error *failure = study_snapshots(writer, catalog, path, snapshots, options, deadline);
    if (failure)
        run_writer_note(writer, "Loops were not measured: %s.", failure->message);
}
