// Threads that each work and sleep by turns. Usage: crowd THREADS STEPS, the steps being in all.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static long steps_each;
static pthread_barrier_t start;

static void *work(void *unused)
{
    pthread_barrier_wait(&start);
    for (long step = 0; step < steps_each; step++) {
        for (unsigned long i = 0, value = 1; i < 200000; i++) {
            value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
            __asm__ volatile("" : "+r"(value));
        }
        usleep(200);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int count = atoi(argv[1]);
    steps_each = atol(argv[2]) / count;
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_barrier_init(&start, NULL, count);
    for (int i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, work, NULL))
            return 1;
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
