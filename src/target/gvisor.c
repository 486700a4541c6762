#include "target/gvisor.h"

#include <elf.h>
#include <pthread.h>
#include <sys/ptrace.h>

#include "base/cleanup.h"

#define SYSCALL_TRAP (SIGTRAP | 0x80)
#define NO_SUCH_SIGNAL 0x7f

static bool is_gvisor;

// Linux has had the first of these files since 2.6.27, and always shows a process the second.
static void identify_kernel(void)
{
    is_gvisor = access("/proc/self/personality", F_OK) < 0 && access("/proc/self/auxv", F_OK) == 0;
}

bool gvisor_is_kernel(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, identify_kernel);
    return is_gvisor;
}

void gvisor_complete_stat(pid_t tid, struct task_stat *stat)
{
    stat->cpu = -1;
    Elf64_auxv_t entries[64] = { 0 };
    AUTO_FD int fd = procfs_open(tid, 0, "auxv");
    if (fd < 0 || read(fd, entries, sizeof entries) < 0)
        return;
    array_foreach (entry, entries) {
        if (entry->a_type == AT_ENTRY)
            stat->code_start = entry->a_un.a_val;
        else if (entry->a_type == AT_RANDOM)
            stat->stack_start = entry->a_un.a_val;
    }
}

static void describe_stop(siginfo_t *info)
{
    siginfo_t cause;
    if (ptrace(PTRACE_GETSIGINFO, info->si_pid, NULL, &cause) < 0) {
        info->si_code = CLD_STOPPED;
        info->si_status = SIGSTOP;
        return;
    }
    bool is_event = cause.si_code > 0xff;
    bool is_call = cause.si_signo == SIGTRAP && cause.si_code == SYSCALL_TRAP;
    info->si_code = CLD_TRAPPED;
    info->si_status = is_event || is_call ? cause.si_code : cause.si_signo;
}

void gvisor_mend_wait(siginfo_t *info)
{
    bool is_false_death = info->si_code != CLD_EXITED && info->si_status == NO_SUCH_SIGNAL;
    if (is_false_death && info->si_code == CLD_DUMPED) {
        info->si_code = CLD_CONTINUED;
        info->si_status = SIGCONT;
    } else if (is_false_death || info->si_code == CLD_TRAPPED) {
        describe_stop(info);
    }
}
