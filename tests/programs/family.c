// Divides known amounts of CPU time among threads, processes and programs. Usage: family MODE
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static char *self;

KEEP static void *one_part(void *unused)
{
    pthread_setname_np(pthread_self(), "one");
    spin(0.15);
    return unused;
}

KEEP static void *two_parts(void *unused)
{
    pthread_setname_np(pthread_self(), "two");
    spin(0.3);
    return unused;
}

KEEP static void *in_kernel(void *unused)
{
    static char buffer[1 << 20];
    pthread_setname_np(pthread_self(), "reader");
    int fd = open("/dev/zero", O_RDONLY);
    while (thread_seconds() < 0.6 && read(fd, buffer, sizeof buffer) > 0)
        continue;
    return unused;
}

static void *execute(void *unused)
{
    execl(self, self, "executed", (char *)NULL);
    return unused;
}

static void in_threads(void *(*first)(void *), void *(*second)(void *))
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, first, NULL);
    pthread_create(&threads[1], NULL, second, NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void in_child(void *(*work)(void *))
{
    if (fork() == 0) {
        work(NULL);
        _exit(0);
    }
    wait(NULL);
}

static void *nothing(void *unused)
{
    return unused;
}

static void *one_part_then_execute(void *unused)
{
    return execute(one_part(unused));
}

// With the profiler stopped, nothing empties the kernel's buffers.
static void spin_unwatched(void)
{
    kill(getppid(), SIGSTOP);
    two_parts(NULL);
    kill(getppid(), SIGCONT);
}

static double cpu_seconds(int whose)
{
    struct rusage usage;
    getrusage(whose, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    self = argv[0];
    const char *mode = argv[argc - 1];
    if (strcmp(mode, "threads") == 0) {
        in_threads(one_part, two_parts);
    } else if (strcmp(mode, "renamed") == 0) {
        one_part(two_parts(NULL));
    } else if (strcmp(mode, "fork") == 0) {
        in_child(two_parts);
        one_part(NULL);
    } else if (strcmp(mode, "exec") == 0) {
        one_part_then_execute(NULL);
    } else if (strcmp(mode, "exec_in_thread") == 0) {
        in_threads(nothing, one_part_then_execute);
    } else if (strcmp(mode, "executed") == 0) {
        in_threads(nothing, two_parts);
    } else if (strcmp(mode, "kernel") == 0) {
        in_threads(in_kernel, two_parts);
    } else if (strcmp(mode, "brief") == 0) {
        for (int i = 0; i < 500; i++)
            in_child(nothing);
    } else if (strcmp(mode, "unwatched") == 0) {
        spin_unwatched();
    }
    printf("%f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN));
    return 0;
}
