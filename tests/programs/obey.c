// Carries out one order for each line of its input, and answers "ok" to each. So a test knows what
// the program does when. An order that works uses WORK_SECONDS of CPU time, in its own function.
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

#define WORK_SECONDS 0.2

static sem_t wake;
static pthread_t sleeper;

KEEP static void *wanted(void *unused)
{
    spin(WORK_SECONDS);
    return unused;
}

KEEP static void *unwanted(void *unused)
{
    spin(WORK_SECONDS);
    return unused;
}

KEEP static void *in_kernel(void *unused)
{
    static char buffer[1 << 16];
    int fd = open("/dev/zero", O_RDONLY);
    for (double end = thread_seconds() + WORK_SECONDS; thread_seconds() < end;)
        REQUIRE(read(fd, buffer, sizeof buffer) > 0);
    close(fd);
    return unused;
}

static void *sleep_then_work(void *unused)
{
    pthread_setname_np(pthread_self(), "sleeper");
    sem_wait(&wake);
    return wanted(unused);
}

static void *start_sleeper(void *unused)
{
    REQUIRE(pthread_create(&sleeper, NULL, sleep_then_work, NULL) == 0);
    return unused;
}

static void *wake_sleeper(void *unused)
{
    sem_post(&wake);
    pthread_join(sleeper, NULL);
    return unused;
}

static void *in_new_thread(void *unused)
{
    return wake_sleeper(start_sleeper(unused));
}

static void *in_child(void *unused)
{
    if (fork() == 0)
        _exit(wanted(NULL) != NULL);
    wait(NULL);
    return unused;
}

// Writes to standard error in pieces too large for a pipe, and insists that each goes whole.
static void *flood(void *unused)
{
    static char buffer[1 << 20];
    for (int i = 0; i < 300; i++)
        REQUIRE(write(STDERR_FILENO, buffer, sizeof buffer) == sizeof buffer);
    return unused;
}

static const struct {
    const char *name;
    void *(*carry_out)(void *);
} orders[] = {
    { "wanted", wanted },        { "unwanted", unwanted },
    { "kernel", in_kernel },     { "start-sleeper", start_sleeper },
    { "thread", in_new_thread }, { "wake-sleeper", wake_sleeper },
    { "child", in_child },       { "flood", flood },
};

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // where Yama would keep a sibling from attaching
    sem_init(&wake, 0, 0);
    setlinebuf(stdout);
    puts("ok");
    for (char word[32]; scanf("%31s", word) == 1; puts("ok"))
        FIND_NAMED(orders, word)->carry_out(NULL);
    return 7;
}
