// Works for a while in a thread that any system call but read, write and exit would kill.
// Usage: confined_worker strict|one-thread
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "require.h"

static volatile int has_finished;

static void *work(void *unused)
{
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    for (volatile unsigned long sum = 1, i = 0; i < 200000000; i++)
        sum = sum * 31 + 1;
    has_finished = 1;
    syscall(SYS_exit, 0);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "strict"))
        work(NULL);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
    return !has_finished;
}
