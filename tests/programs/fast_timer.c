// Runs code for the first time, and makes system calls, while a timer fires every argv[1] µs.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

static volatile sig_atomic_t ticks;

static void on_tick(int number)
{
    ticks += number == SIGALRM;
}

int main(int argc, char **argv)
{
    struct timeval period = { .tv_usec = argc > 1 ? atoi(argv[1]) : 100 };
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
    while (ticks < 5)
        ;
    volatile int sum = 0;
    for (int i = 1; i <= 1000; i++)
        sum += i;
    printf("%d\n", sum);
    return 3;
}
