// Says "ok", and then for ever has each thread work a little and start its successor, among many
// idle threads that make attaching slow.
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

#define IDLE_THREADS 100

static void start(void *(*work)(void *))
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0);
    pthread_detach(thread);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

KEEP static void *run_leg(void *unused)
{
    spin(0.003);
    start(run_leg);
    return unused;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (int i = 0; i < IDLE_THREADS; i++)
        start(rest);
    start(run_leg);
    puts("ok");
    fflush(stdout);
    pause();
}
