// Spins, says "done" and exits. Usage: busy SECONDS [IDLE_THREADS]
// With idle threads, it is the last of them that spins, once it has been idle for a while too.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static double seconds;

static KEEP void work(void)
{
    spin(seconds);
    puts("done");
    exit(0);
}

static void *rest(void *is_last)
{
    usleep(200000);
    while (!is_last)
        pause();
    work();
    return NULL;
}

int main(int argc, char **argv)
{
    seconds = atof(argv[1]);
    if (argc == 2)
        work();
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_t thread;
    for (int left = atoi(argv[2]); left > 0; left--) {
        if (pthread_create(&thread, &small, rest, left == 1 ? &thread : NULL) != 0)
            return 1;
    }
    pthread_join(thread, NULL);
}
