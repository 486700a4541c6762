// What is added to a run once the program has ended, and the machine is free to be measured.
#pragma once

#include "catalog/catalog.h"
#include "machine/costs/form.h"
#include "machine/costs/table.h"
#include "measure/variants/experiments.h"
#include "run/run.h"
#include "run/writer.h"
#include "snapshot/snapshot.h"

struct post_run_options {
    bool measures; // else the machine is only described
    double budget; // seconds; with 0, only what is cached is added
    // Says which instructions to time, the most needed first.
    void (*list_forms)(const struct run *run, const struct core_costs *features,
                       struct form_set *forms);
    struct experiment_options experiments;
};

// `path` is the writer's file, with all of the recording committed. What goes wrong becomes a note.
void post_run_collect(struct run_writer *writer, struct catalog *catalog, const char *path,
                      const struct snapshot_list *snapshots,
                      const struct post_run_options *options);
