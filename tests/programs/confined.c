// Confines itself with seccomp in the way that -DROUTE and -DSTRICT say, and then allocates and,
// with -DMARKED, marks regions. A filter covers a second thread too, which is busy all along.
#define _GNU_SOURCE 1
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef ROUTE
#define ROUTE by_prctl
#define STRICT 0
#endif

#ifdef MARKED
#include <payoff.h>
#else
#define payoff_region_begin(name)
#define payoff_region_end(name)
#define payoff_resume()
#endif

#define ALLOW(name)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static struct sock_filter rules[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
    ALLOW(write),
    ALLOW(exit_group),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
};
static struct sock_fprog filter = { sizeof rules / sizeof *rules, rules };
static atomic_int stage;

long by_prctl(void)
{
    return STRICT ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)
                  : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

long by_syscall(void)
{
    return STRICT
               ? syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL)
               : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter);
}

long by_instruction(void)
{
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(SYS_seccomp), "D"(STRICT ? 0L : SECCOMP_SET_MODE_FILTER),
                       "S"(STRICT ? 0L : SECCOMP_FILTER_FLAG_TSYNC), "d"(STRICT ? NULL : &filter)
                     : "rcx", "r11", "memory");
    return result;
}

static void *keep_busy(void *unused)
{
    for (stage = 1; stage == 1;)
        continue;
    payoff_region_begin("late");
    payoff_region_end("late");
    for (stage = 3; stage;)
        continue;
    return unused;
}

int main(void)
{
    void *volatile block = malloc(100000); // the heap now has room for all that follows
    free(block);
    pthread_t thread;
    if (!STRICT && pthread_create(&thread, NULL, keep_busy, NULL) == 0) {
        while (!stage)
            continue;
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || ROUTE())
        return 2;
    for (stage = 2; !STRICT && stage == 2;)
        continue;
    payoff_resume();
    for (size_t i = 0; i < 1000; i++) {
        payoff_region_begin("confined");
        block = malloc(100 + 50 * i);
        free(block);
        payoff_region_end("confined");
    }
    write(STDOUT_FILENO, "done\n", 5);
    if (STRICT)
        syscall(SYS_exit, 0);
}
