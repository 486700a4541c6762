// A small, idle process in payoff's process group, for the two things that payoff cannot do alone.
//
// The kernel does not say whether a signal was sent to one process or to its whole group. The
// sentinel knows: it gets only the second kind. And it stays awake while payoff is stopped.
// It holds no descriptors of payoff's, and ends when payoff does.
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct sentinel {
    pid_t pid;
    int socket;
};

MUST_CHECK struct error *sentinel_init(struct sentinel *sentinel);
void sentinel_deinit(struct sentinel *sentinel);

// Whether the sentinel got this signal from this sender since it was last asked. If `is_patient`,
// it waits a moment before it says no.
bool sentinel_got_signal(struct sentinel *sentinel, int number, pid_t sender, bool is_patient);

// Until the next call, the sentinel sends payoff SIGCONT whenever process `pid` is not stopped.
// A `pid` of 0 ends that.
void sentinel_watch(struct sentinel *sentinel, pid_t pid);
