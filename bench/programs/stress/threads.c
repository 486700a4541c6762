// Keeps argv[1] threads alive at once. Each works, allocates and takes a lock.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_barrier_t all_here;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long total;

static void *work(void *seed)
{
    unsigned long *volatile value = malloc(4096);
    *value = (unsigned long)seed;
    pthread_barrier_wait(&all_here);
    for (int i = 0; i < 200000; i++)
        *value = *value * 6364136223846793005 + 1;
    pthread_mutex_lock(&lock);
    total += *value;
    pthread_mutex_unlock(&lock);
    pthread_barrier_wait(&all_here);
    free(value);
    return NULL;
}

int main(int argc, char **argv)
{
    unsigned count = argc > 1 ? (unsigned)atoi(argv[1]) : 2;
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_barrier_init(&all_here, NULL, count);
    for (long i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, work, (void *)i) != 0)
            abort();
    }
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%u threads: %lx\n", count, total);
    free(threads);
    return 3;
}
