// Accounts for the CPU time that samples do not show, so that a profile adds up to what the
// kernel charged the program: time in the kernel where it may not be sampled, and threads too
// brief to be sampled at all. The sampler reports each thread's life and samples; this module
// reads the kernel's clocks and posts the difference as clock time. For one thread's use.
#pragma once

#include <sys/resource.h>

#include "record/feed.h"

struct clocks;

// `sees_kernel` says that samples cover time in the kernel too.
struct clocks *clocks_create(struct feed *feed, bool sees_kernel);
void clocks_destroy(struct clocks *clocks);

// Call it after posting the thread's TASK_BEGAN.
void clocks_begin_thread(struct clocks *clocks, pid_t pid, pid_t tid);

// Counts a sample that was posted.
void clocks_add_sample(struct clocks *clocks, const struct raw_sample *sample);

// Takes some of a thread's time in the kernel that nothing stands for yet, for a sample to do so.
// The clock moves in steps, so while little is left it gives out `portion` at a time.
uint64_t clocks_claim_kernel_time(struct clocks *clocks, pid_t tid, uint64_t portion);

// Adds to the CPU time, user and kernel together, that a thread is known to have used in all.
// Report it as the thread ends, in one piece or several. It decides the thread's share of what
// is left over at the end.
void clocks_add_total(struct clocks *clocks, pid_t tid, uint64_t cpu_time);

// Adds CPU time that belongs to the ended threads whose totals were never reported.
void clocks_add_unclaimed_total(struct clocks *clocks, uint64_t cpu_time);

// Says that a thread has taken over another's id in an exec, and brought its clocks along.
void clocks_move_thread(struct clocks *clocks, pid_t from_tid, pid_t to_tid);

void clocks_end_thread(struct clocks *clocks, pid_t tid);

// Posts the live threads' new time in the kernel. Call it often: it acts about twice a second.
void clocks_poll(struct clocks *clocks, uint64_t now);

// Time that is used while collection is off is never posted. It is on at first.
void clocks_set_collecting(struct clocks *clocks, bool is_on);

// Posts what is left of `usage`, the CPU time of all the threads during collection.
void clocks_finish(struct clocks *clocks, const struct rusage *usage);
