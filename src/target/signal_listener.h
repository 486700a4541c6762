// A small, idle process in payoff's process group, for the two things that payoff cannot do alone.
//
// The kernel does not say whether a signal was sent to one process or to its whole group. The
// listener knows: it gets only the second kind. And it stays awake while payoff is stopped.
// It holds no descriptors of payoff's, and ends when payoff does.
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct signal_listener {
    pid_t pid;
    int socket;
};

MUST_CHECK struct error *signal_listener_init(struct signal_listener *listener);
void signal_listener_deinit(struct signal_listener *listener);

// Whether the listener got this signal from this sender since it was last asked. If `is_patient`,
// it waits a moment before it says no.
bool signal_listener_got_signal(struct signal_listener *listener, int number, pid_t sender,
                                bool is_patient);

// Until the next call, the listener sends payoff SIGCONT whenever process `pid` is not stopped.
// A `pid` of 0 ends that.
void signal_listener_watch(struct signal_listener *listener, pid_t pid);
