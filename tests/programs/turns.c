// Four threads are in one region for 50 ms each: in turn or, given an argument, all at once.
#include <payoff.h>
#include <pthread.h>
#include <unistd.h>

#include "require.h"

#define THREADS 4

static pthread_barrier_t all_are_in;

static void *nap(void *meets_others)
{
    payoff_region_begin("nap");
    if (meets_others)
        pthread_barrier_wait(&all_are_in);
    usleep(50000);
    payoff_region_end("nap");
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_are_in, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, nap, argv[1]) == 0);
        if (argc == 1)
            pthread_join(threads[i], NULL);
    }
    for (int i = 0; argc > 1 && i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
