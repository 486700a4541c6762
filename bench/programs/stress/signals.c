// Works while a child queues 50,000 numbered signals and a timer fires at 10 kHz. Each queued
// signal must come once and in order, and leave the registers of the work as they were.
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#define COUNT 50000

static volatile sig_atomic_t received, misplaced, has_ticked;

static void on_queued(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    misplaced += info->si_value.sival_int != received++;
}

static void on_tick(int number)
{
    has_ticked = number;
}

static void send_all(pid_t parent)
{
    for (int i = 0; i < COUNT; i++) {
        while (sigqueue(parent, SIGRTMIN, (union sigval){ .sival_int = i }) != 0)
            sched_yield();
    }
    _exit(0);
}

static __attribute__((noinline)) double work(void)
{
    static volatile double start = 1;
    double sum = start;
    for (int i = 1; i < 100000; i++)
        sum += 1.0 / i;
    return sum;
}

int main(void)
{
    double right = work();
    sigaction(SIGRTMIN, &(struct sigaction){ .sa_sigaction = on_queued, .sa_flags = SA_SIGINFO },
              NULL);
    signal(SIGALRM, on_tick);
    if (fork() == 0)
        send_all(getppid());
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
    int wrong = 0;
    for (int round = 0; round < 2000 || received < COUNT; round++)
        wrong += work() != right;
    printf("%d signals, %d misplaced, %d wrong sums, timer %d\n", received, misplaced, wrong,
           has_ticked);
    fflush(stdout);
    raise(SIGTERM);
}
