// Samples that are held back until their code can be named, in the order that they came.
// A zeroed backlog is empty and ready to use.
#pragma once

#include "base/vec.h"
#include "record/feed.h"
#include "run/rows.h"

struct held_sample {
    struct raw_sample sample; // its frames are the backlog's own copy
    struct run_context where; // has its thread
};

struct backlog {
    VEC(struct held_sample) held;
    size_t bytes;
};

// Records a sample and returns true, or returns false to keep it waiting. It may not if `is_due`.
typedef bool backlog_taker(void *context, const struct held_sample *held, bool is_due);

void backlog_deinit(struct backlog *backlog);
void backlog_add(struct backlog *backlog, const struct raw_sample *sample,
                 struct run_context where);

// Offers every sample. The oldest are due, for as long as the backlog takes too much memory.
void backlog_offer(struct backlog *backlog, backlog_taker *taker, void *context);
