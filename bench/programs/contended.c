// A thread for each CPU, all of which take one lock as fast as they can for half a second. Prints
// how often they took it. A thread that has the lock to itself runs many times as fast.
#define _GNU_SOURCE 1
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long turns;
static _Alignas(128) atomic_bool is_over;

static void *take_turns(void *unused)
{
    while (!is_over) {
        pthread_mutex_lock(&lock);
        turns++;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

int main(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0)
        return 1;
    pthread_t threads[CPU_SETSIZE];
    for (int i = 0; i < CPU_COUNT(&cpus); i++)
        pthread_create(&threads[i], NULL, take_turns, NULL);
    usleep(500000);
    is_over = 1;
    for (int i = 0; i < CPU_COUNT(&cpus); i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", turns);
}
