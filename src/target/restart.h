// A stop wakes a thread from a system call as a signal would. The kernel restarts most such calls
// unseen, but some fail with EINTR, which a program that handles no signals need not expect.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "base/macros.h"

// Whether a call's result says that a signal or a stop interrupted it.
bool result_is_interruption(long result);

// Whether the thread is leaving a call that the kernel may yet make again.
bool restart_is_pending(const struct user_regs_struct *regs);

// Changes such registers as the kernel would if no signal handler were to run.
void restart_now(struct user_regs_struct *regs);

// Whether the thread has a seccomp filter of its own, beyond any that payoff runs under too.
bool thread_is_confined(pid_t tid);

// If the thread is leaving a call that failed only because it is traced, has the kernel make the
// call again. Should a signal handler run first, the call fails with EINTR, as it would have.
// A thread that has confined itself repeats its own call, and is never left to restart_syscall.
void restart_broken_call(pid_t tid, const struct user_regs_struct *regs);
