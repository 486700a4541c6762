// Plain operations on a thread that is traced and stopped. They fail if it is killed meanwhile.
#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

#include "x86/regs.h"

#include "base/macros.h"

// What a function may keep below the stack pointer. Memory further down is free to borrow.
#define RED_ZONE_SIZE 128

#define SYSCALL_INSTRUCTION_SIZE 2

bool tracee_get_regs(pid_t tid, struct user_regs_struct *regs);
bool tracee_set_regs(pid_t tid, const struct user_regs_struct *regs);

// The SSE control and status register.
bool tracee_get_mxcsr(pid_t tid, uint32_t *mxcsr);
bool tracee_set_mxcsr(pid_t tid, uint32_t mxcsr);

// Signal N is bit N - 1.
bool tracee_get_signal_mask(pid_t tid, uint64_t *mask);
bool tracee_set_signal_mask(pid_t tid, uint64_t mask);

// Writes whole words, even to code: `size` is a multiple of 8.
bool tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size);

// PTRACE_CONT, PTRACE_SYSCALL or PTRACE_DETACH, with the signal to deliver, or 0.
bool tracee_resume(pid_t tid, enum __ptrace_request how, int signal);

bool regs_are_64_bit(const struct user_regs_struct *regs);

// Whether the thread is on its way out of a 64-bit system call, with the result in RAX.
bool regs_are_leaving_call(const struct user_regs_struct *regs);

// Makes a stopped thread's registers such that a call that the stop broke is made afresh.
// Returns whether there was one.
bool regs_rewind_broken_call(struct user_regs_struct *regs);

struct x86_regs regs_to_x86(const struct user_regs_struct *regs);
