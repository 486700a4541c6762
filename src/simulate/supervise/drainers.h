// Threads of payoff's that drain the program's traces on CPUs which would otherwise be idle.
//
// A simulated thread that has a drainer queues each full chunk of its trace, and runs on. Without
// one it drains for itself, beginning with whatever is still queued. So a drainer may come and go
// at any moment, and the counts are the same. It goes when the thread pauses, when the program
// needs the CPUs, when it has to share its own, and when the thread is faster without it.
#pragma once

#include "runtime/guest/state.h"

struct drainers;
struct backlog; // what one simulated thread has traced, and the models have yet to see

// Unless `may_start`, there will be none. Destroy the backlogs first.
struct drainers *drainers_create(bool may_start);
void drainers_destroy(struct drainers *drainers);

// Borrows the thread's state and the models' shared one, as payoff maps them.
struct backlog *backlog_create(struct drainers *drainers, struct guest_thread *guest, void *shared);
void backlog_destroy(struct backlog *backlog);

// For a thread that is stopped or dead. A chunk that it was draining as it died is lost.

// Drains the chunks that are queued.
void backlog_catch_up(struct backlog *backlog);

// And also the one that it is writing, up to its cursor, which must be parked.
void backlog_flush(struct backlog *backlog);
