// Runs a command under a seccomp filter that fails the named calls with EPERM, as containers do.
// Usage: refuse CALL[,CALL...] COMMAND [ARGUMENT...]
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "require.h"

static const struct {
    const char *name;
    unsigned number;
} calls[] = {
    { "perf_event_open", SYS_perf_event_open },
    { "process_vm_readv", SYS_process_vm_readv },
    { "ptrace", SYS_ptrace },
};

static void refuse(unsigned number)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { sizeof steps / sizeof *steps, steps };
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    while (argv[1]) {
        const char *name = strsep(&argv[1], ",");
        refuse(FIND_NAMED(calls, name)->number);
    }
    REQUIRE(execvp(argv[2], argv + 2) == 0);
}
