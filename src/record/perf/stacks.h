// Unwinds the user stack of a perf sample from the copy that the kernel made, and completes a stack
// that is deeper than the copy from the thread's live memory.
//
// By then the thread has run on. So the live part is believed only if it was the same before the
// sample and after it, and is long steady, which later rounds may have to show. chain.h decides
// that. A thread that leaves its callers, is sampled under frames of the same sizes and returns,
// all between two looks, still gets the steady callers.
#pragma once

#include "catalog/maps/unwind.h"
#include "record/feed.h"
#include "record/perf/record.h"

struct stacks;

// Without `reads_live_memory`, a stack that is deeper than the copy stays truncated.
struct stacks *stacks_create(struct feed *feed, bool reads_live_memory);
void stacks_destroy(struct stacks *stacks);

// Call it before each batch of samples, all of which must have been taken by now.
void stacks_begin_round(struct stacks *stacks);

// Call it after each batch, and with `is_last` before a time without rounds: it completes in the
// feed the samples that were waiting for their callers to prove steady.
void stacks_end_round(struct stacks *stacks, bool is_last);

// How soon the next round should begin: `usual`, or sooner at first and while some thread is deep.
uint64_t stacks_pause(struct stacks *stacks, uint64_t usual);

// Appends the frames of a sample that has user registers. Returns whether they reach the root.
bool stacks_unwind(struct stacks *stacks, const struct perf_record *record,
                   struct address_space *space, struct frame_vec *frames);

// Posts a sample, which may be the one that was just unwound.
void stacks_post(struct stacks *stacks, const struct raw_sample *sample);

// How many samples so far were deeper than their copy, and how many of those stayed truncated.
struct overflows {
    uint64_t count;
    uint64_t truncated;
};

struct overflows stacks_overflows(const struct stacks *stacks);

// Call it when a thread ends or runs another program.
void stacks_forget(struct stacks *stacks, pid_t tid);
