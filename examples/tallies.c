// false-sharing: each thread has a counter, but they lie in one cache line. Then true-sharing: both
// add to one counter. Build with -pthread, and with -DFIXED for the fixes.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    THREADS = 2,
    ITEMS = 30000000
};

static _Alignas(64) struct progress {
#ifdef FIXED
    _Alignas(64)
#endif
        atomic_long done;
} progress[THREADS];

static _Alignas(64) atomic_long matches;

static void *work(void *argument)
{
    struct progress *own = argument;
    for (long i = 0; i < ITEMS; i++)
        own->done++;
#ifdef FIXED
    long found = 0;
    for (long i = 0; i < ITEMS; i++)
        found += i % 3 == 0;
    matches += found;
#else
    for (long i = 0; i < ITEMS; i++)
        matches += i % 3 == 0;
#endif
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &progress[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld %ld\n", progress[0].done + progress[1].done, (long)matches);
    return 0;
}
