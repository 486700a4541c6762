#include "target/tracee.h"

#include <string.h>

#include "target/restart.h"

#define USER_CODE_SEGMENT_64 0x33

bool tracee_get_regs(pid_t tid, struct user_regs_struct *regs)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, regs) == 0;
}

bool tracee_set_regs(pid_t tid, const struct user_regs_struct *regs)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, regs) == 0;
}

bool tracee_get_mxcsr(pid_t tid, uint32_t *mxcsr)
{
    struct user_fpregs_struct regs;
    if (ptrace(PTRACE_GETFPREGS, tid, NULL, &regs) < 0)
        return false;
    *mxcsr = regs.mxcsr;
    return true;
}

bool tracee_set_mxcsr(pid_t tid, uint32_t mxcsr)
{
    struct user_fpregs_struct regs;
    if (ptrace(PTRACE_GETFPREGS, tid, NULL, &regs) < 0)
        return false;
    regs.mxcsr = mxcsr;
    return ptrace(PTRACE_SETFPREGS, tid, NULL, &regs) == 0;
}

bool tracee_get_signal_mask(pid_t tid, uint64_t *mask)
{
    return ptrace(PTRACE_GETSIGMASK, tid, sizeof *mask, mask) == 0;
}

bool tracee_set_signal_mask(pid_t tid, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask) == 0;
}

bool tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        if (ptrace(PTRACE_POKEDATA, tid, address + at, word) < 0)
            return false;
    }
    return true;
}

bool tracee_resume(pid_t tid, enum __ptrace_request how, int signal)
{
    return ptrace(how, tid, NULL, (long)signal) == 0;
}

bool regs_are_64_bit(const struct user_regs_struct *regs)
{
    return regs->cs == USER_CODE_SEGMENT_64;
}

bool regs_are_leaving_call(const struct user_regs_struct *regs)
{
    // The call's number lingers after the kernel has rewound the thread for a restart, or aimed it
    // at a signal handler. But then it no longer stands where SYSCALL left its return address.
    return regs_are_64_bit(regs) && (long)regs->orig_rax >= 0 && regs->rip == regs->rcx;
}

bool regs_rewind_broken_call(struct user_regs_struct *regs)
{
    bool was_broken = regs_are_leaving_call(regs) && result_is_interruption((long)regs->rax);
    if (was_broken) {
        regs->rax = regs->orig_rax;
        regs->rip -= SYSCALL_INSTRUCTION_SIZE;
    }
    regs->orig_rax = UINT64_MAX;
    return was_broken;
}

struct x86_regs regs_to_x86(const struct user_regs_struct *regs)
{
    return (struct x86_regs){
        .gpr = { regs->rax, regs->rcx, regs->rdx, regs->rbx, regs->rsp, regs->rbp, regs->rsi,
                 regs->rdi, regs->r8, regs->r9, regs->r10, regs->r11, regs->r12, regs->r13,
                 regs->r14, regs->r15 },
        .ip = regs->rip,
        .flags = regs->eflags,
    };
}
