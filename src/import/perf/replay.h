// Plays a recording's records, in order of time, through the dispatcher and the recorder that live
// samples go through.
#pragma once

#include "import/job.h"
#include "import/perf/header.h"

struct replay;

// Borrows both. The header may still grow. The job's writer is the replay's until it finishes.
struct replay *replay_create(const struct import_job *job, struct perf_header *header);

// A sorter_handler.
void replay_take(void *context, struct recorded_event *event, const struct perf_record *record);

// Destroys the replay, and says whether there were any samples.
MUST_CHECK struct error *replay_finish(struct replay *replay, bool is_complete, bool *has_samples);
