// Usage: shares STEPS THREADS ROUNDS
// near_calls() does twice the work of far_from_calls(), in pieces of STEPS steps with a system call
// after each; 0 means no calls. A step takes about a nanosecond. The threads share the rounds.
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FAR_STEPS 3000000L
#define MOST_THREADS 256

static long piece, rounds;

#define WORK(steps, constant)                          \
    for (long i = 0, x = 1; i < (steps); i++) {        \
        x = (long)((unsigned long)x * x + (constant)); \
        __asm__ volatile("" : "+r"(x));                \
    }

__attribute__((noinline)) void near_calls(long steps)
{
    WORK(steps, 7)
}

__attribute__((noinline)) void far_from_calls(long steps)
{
    WORK(steps, 9)
}

static void *work(void *unused)
{
    for (long round = 0; round < rounds; round++) {
        for (long done = 0; piece && done < 2 * FAR_STEPS; done += piece) {
            near_calls(piece);
            syscall(SYS_getppid);
        }
        near_calls(piece ? 0 : 2 * FAR_STEPS);
        far_from_calls(FAR_STEPS);
    }
    return unused;
}

int main(int argc, char **argv)
{
    int count = argc == 4 ? atoi(argv[2]) : 0;
    if (count < 1 || count > MOST_THREADS)
        return 2;
    piece = atol(argv[1]);
    rounds = atol(argv[3]) / count;
    pthread_t threads[MOST_THREADS];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}
