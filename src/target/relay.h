// While the program runs, whoever started payoff takes payoff for the program. The relay keeps up
// that appearance. A signal sent to payoff alone is passed on. One sent to the whole process group,
// as by Ctrl-C, has reached the program already, and payoff lives through it. One that the
// program sends to its parent goes to payoff's. When job control stops the program, payoff stops
// too, so that the shell sees it.
//
// SIGPIPE and SIGXFSZ stay ignored afterwards: payoff's own failed writes are errors, not deaths.
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct relay;

// Takes over the signals, until relay_finish().
MUST_CHECK struct error *relay_create(struct relay **result);
void relay_destroy(struct relay *relay);

// Drops the signals that are still queued, and lets later ones act on payoff itself.
void relay_finish(struct relay *relay);

// Readable when a signal has come, SIGCHLD included, and for good once finished.
int relay_fd(const struct relay *relay);

// Deals with every signal that has come.
void relay_pass_signals(struct relay *relay, pid_t program);

// Stops payoff with the signal that stopped the program, until either is continued.
void relay_stop(struct relay *relay, pid_t program, int stop_signal);
