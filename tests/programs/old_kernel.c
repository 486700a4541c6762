// Runs a command as if on Linux 4.18: newer system calls, advice, ptrace requests and seccomp
// listeners are refused. With EPERM, the calls are refused as old container runtimes do it.
// Usage: old_kernel ENOSYS|EPERM COMMAND [ARGUMENT...]
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "require.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(errnum) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (errnum))
#define FAIL_FROM(call, argument, least, errnum)                               \
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3), LOAD(argument), \
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, least, 0, 1), FAIL(errnum)

int main(int argc, char **argv)
{
    REQUIRE(argc > 2 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    struct sock_filter steps[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYS_rseq, 0, 1),
        FAIL(strcmp(argv[1], "EPERM") == 0 ? EPERM : ENOSYS),
        FAIL_FROM(SYS_madvise, args[2], 20, EINVAL), // MADV_COLD
        FAIL_FROM(SYS_ptrace, args[0], 0x420e, EIO), // PTRACE_GET_SYSCALL_INFO
        FAIL_FROM(SYS_seccomp, args[1], 8, EINVAL),  // SECCOMP_FILTER_FLAG_NEW_LISTENER
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { sizeof steps / sizeof *steps, steps };
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    REQUIRE(execvp(argv[2], argv + 2) == 0);
}
