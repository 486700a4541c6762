// Simulates the program for a moment at each of its hot loops, in trials of its snapshots. The
// counts go where `payoff sim` puts its own, with the basis BASIS_WINDOWED.
#pragma once

#include "catalog/catalog.h"
#include "run/run.h"
#include "snapshot/snapshot.h"

// `run` is the writer's file as committed, and `catalog` named its code. What goes wrong becomes a
// note.
void windows_run(struct run_writer *writer, struct catalog *catalog, const struct run *run,
                 const struct snapshot_list *snapshots, const struct string_vec *functions,
                 uint64_t deadline);
