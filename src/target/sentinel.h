// A small, idle process in payoff's process group, for the two things that payoff cannot do alone.
//
// The kernel does not say whether a signal was sent to one process or to its whole group. The
// witness knows: it gets only the second kind. And it stays awake while payoff is stopped.
// It holds no descriptors of payoff's, and ends when payoff does.
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct witness {
    pid_t pid;
    int socket;
};

MUST_CHECK struct error *witness_init(struct witness *witness);
void witness_deinit(struct witness *witness);

// Whether the witness got this signal since it was last asked.
bool witness_got_signal(struct witness *witness, int number);

// Until the next call, the witness sends payoff SIGCONT whenever process `pid` is not stopped.
// A `pid` of 0 ends that.
void witness_watch(struct witness *witness, pid_t pid);
