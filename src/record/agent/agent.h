// An agent is a child process of payoff's that is pinned to one CPU. At each tick it stops the
// thread that it took the CPU from, shows it to payoff, and lets it go. This is its side, and what
// passes between the two; agents.h has payoff's side, and the reasons.
//
// Payoff sends lists of candidates on a socket. All else is in a shared mailbox, and a message of
// one byte on the socket, either way, says to look there.
#pragma once

#include <stdatomic.h>

#include "record/agent/preemption.h"
#include "target/tracer.h"

#define AGENT_MOST_CANDIDATES 4096

enum offer_kind {
    OFFER_STOP,    // the thread is stopped
    OFFER_PARKED,  // the agent may not attach to it, and is keeping it off its CPU for payoff to
    OFFER_REFUSAL, // something else is tracing it
    OFFER_HARM,
};

struct offer {
    enum offer_kind kind;
    pid_t pid;
    pid_t tid;
    uint64_t turns; // of a parked thread, by which payoff can tell that it has not run since
    enum stop_place place;
    struct user_regs_struct regs;
    char message[512];
};

enum mailbox_state {
    MAILBOX_EMPTY,
    MAILBOX_OFFERED,
    MAILBOX_TAKEN,     // by payoff, and the agent waits until it is empty again
    MAILBOX_WITHDRAWN, // payoff took too long, and no thread is stopped until it has emptied it
};

struct mailbox {
    _Atomic enum mailbox_state state;
    atomic_bool must_rest; // set by payoff: stop no more threads
    atomic_bool is_busy;   // set by the agent before it looks at that, and while it holds a thread
    struct offer offer;
};

// Makes a newly forked process an agent. It ends once the socket is closed and it holds no thread.
_Noreturn void agent_run(int cpu, uint64_t period, int socket, struct mailbox *mailbox);
