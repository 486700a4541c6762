// Whether a thread has put limits on itself that a system call of payoff's could run into.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// The error says why the thread must make no call for payoff, in words that follow a colon. Only
// while the thread is traced and stopped is the answer complete.
MUST_CHECK struct error *confinement_check(pid_t tid);
