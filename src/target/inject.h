// Makes a traced thread perform system calls. None of its code is changed, and no signal reaches
// it meanwhile.
//
// The thread must be stopped, and not within a system call: on its way out of one is fine. It ends
// up stopped with the registers that it had, but the kernel will no longer restart a call for it
// unless it is live.
#pragma once

#include "target/sigframe.h"

struct injector {
    pid_t tid; // 0 unless it is ready
    uint64_t instruction;
    struct user_regs_struct regs;
    uint64_t signal_mask;
    bool was_told_to_stop;
    struct sigframes frames; // zeros unless it is live
};

// For a thread that dies with payoff.
MUST_CHECK struct error *injector_init(struct injector *injector, pid_t tid);

// For a thread of a live program, which puts itself right if payoff dies, and makes no call once
// it has confined itself. False if it has no stack that is safe to use just now.
bool injector_init_live(struct injector *injector, pid_t tid, const struct gadgets *gadgets);

void injector_deinit(struct injector *injector);

// Gives the call's result, or -1 with errno set: ESRCH if the thread was killed, and EPERM if it
// is confined.
long injector_call(struct injector *injector, long number, const uint64_t arguments[6]);

#define INJECT(injector, number, ...) \
    injector_call(injector, number, (const uint64_t[6]){ __VA_ARGS__ })

// The two halves of injector_call(), for a call that blocks until the caller has done something.
bool injector_begin(struct injector *injector, long number, const uint64_t arguments[6]);
long injector_finish(struct injector *injector);
