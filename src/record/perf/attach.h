// Puts perf events on every thread of a running process and of its descendants.
#pragma once

#include "record/perf/events.h"
#include "record/perf/tasks.h"

// Also makes the threads and their mappings known to `tasks`. A descendant that may not be sampled
// gets a note; only the refusal of `root` itself is an error.
MUST_CHECK struct error *perf_attach(struct events *events, struct perf_tasks *tasks, pid_t root);
