// payoff's signals while it records with no program to pass them on to. None may act at once: the
// profile has to be saved, and a thread that the tracer holds has to be let go first.
#pragma once

#include <signal.h>

#include "base/error.h"

struct own_signals {
    int fd; // readable when a signal has come, SIGCHLD included
    sigset_t former_mask;
    unsigned end_requests; // Ctrl-C, TERM and the like
    bool must_stop;        // Ctrl-Z and the like
};

MUST_CHECK struct error *own_signals_create(struct own_signals **result);

// Drops the signals that are still queued, and lets later ones act.
void own_signals_destroy(struct own_signals *signals);

// Brings the fields up to date.
void own_signals_read(struct own_signals *signals);

// Stops payoff until it is continued.
void own_signals_stop(struct own_signals *signals);
