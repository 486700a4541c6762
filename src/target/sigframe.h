// Lets a thread put itself right if payoff dies while it has borrowed registers.
//
// Its state goes into a signal frame on its stack, and its stack pointer to a return address that
// leads to rt_sigreturn. The instructions are the C library's own, so no code is changed. While
// payoff lives, it stops the thread after each call and none of this runs.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "base/error.h"
#include "base/vec.h"

// Where a process has these instructions.
struct gadgets {
    uint64_t syscall_and_return;
    uint64_t sigreturn;
};

// The process need not be stopped.
MUST_CHECK struct error *gadgets_find(pid_t pid, struct gadgets *gadgets);

// Addresses in the thread's memory. Each stack is for a thread at `syscall_and_return`.
struct sigframes {
    uint64_t stack;       // leads to reaping `child_id`, and then to the saved state
    uint64_t child_stack; // leads to exit
    uint64_t child_id;    // a pid_t for CLONE_PARENT_SETTID to fill in
    uint64_t answer;      // eight bytes for a call to write to

    uint64_t start;
    VEC(uint8_t) former; // what was there
};

#define NO_CHILD_ID INT32_MAX

// `regs` and `signal_mask` are what the stopped thread is to go on with. Fails, having changed
// nothing, if it has no stack that is safe to use.
bool sigframes_push(pid_t tid, const struct gadgets *gadgets, const struct user_regs_struct *regs,
                    uint64_t signal_mask, struct sigframes *frames);

// Once the thread has its own registers again.
void sigframes_pop(pid_t tid, struct sigframes *frames);
