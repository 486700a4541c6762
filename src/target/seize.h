// Attaching to a thread, and why that may be refused.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// What the processes call themselves that stop threads on payoff's behalf.
#define AGENT_NAME "tracing-agent"

// Attaches without stopping the thread. Gives 0 or an errno value.
int seize(pid_t tid, unsigned options);

// The same for when payoff already traces a thread of that process. Attaching waits for an exec to
// end, and an exec waits for the tracer to let go of the other threads; so this one gives up after
// a moment, with EBUSY. It takes SIGURG.
int seize_another(pid_t tid, unsigned options);

// The process that is tracing a thread, or 0.
pid_t seize_find_tracer(pid_t pid, pid_t tid);

// Whether that is an agent, which lets go in a moment.
bool seize_is_by_agent(pid_t pid, pid_t tid);

// The reason why attaching to a thread failed with `errnum`, and the remedy.
MUST_CHECK struct error *seize_explain(pid_t pid, pid_t tid, int errnum);

// Tries attaching to a child of payoff's, and explains a refusal.
MUST_CHECK struct error *seize_probe(void);

// Says whether attaching to a running process would be allowed, without doing so.
MUST_CHECK struct error *seize_check(pid_t pid);
