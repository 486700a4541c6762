// Makes a traced thread perform system calls. None of its code is changed, and no signal reaches
// it meanwhile.
//
// The thread must be stopped, and not within a system call: on its way out of one is fine. It ends
// up stopped with the registers that it had, but the kernel will no longer restart a call for it.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "base/error.h"

struct injector {
    pid_t tid; // 0 unless it is ready
    uint64_t instruction;
    struct user_regs_struct regs;
    uint64_t signal_mask;
    bool was_told_to_stop;
};

MUST_CHECK struct error *injector_init(struct injector *injector, pid_t tid);
void injector_deinit(struct injector *injector);

// Gives the call's result, or -1 with errno set: ESRCH if the thread was killed.
long injector_call(struct injector *injector, long number, const uint64_t arguments[6]);

#define INJECT(injector, number, ...) \
    injector_call(injector, number, (const uint64_t[6]){ __VA_ARGS__ })
