// Threads that wait, or use the kernel, for known times in known places.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define NAP_MICROSECONDS 600000

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static int pipe_ends[2];

KEEP static void nap(void)
{
    usleep(NAP_MICROSECONDS);
}

KEEP static void *return_address(void)
{
    return __builtin_return_address(0);
}

// Its prologue does not tell how large its frame is, and that is full of old return addresses.
KEEP static void nap_under_array(size_t size)
{
    void *volatile array[size];
    for (size_t i = 0; i < size; i++)
        array[i] = return_address();
    nap();
    (void)array[0];
}

KEEP static void *sleeper(void *unused)
{
    pthread_setname_np(pthread_self(), "sleeper");
    nap_under_array(400);
    return unused;
}

KEEP static void *reader(void *unused)
{
    char byte;
    pthread_setname_np(pthread_self(), "reader");
    return read(pipe_ends[0], &byte, 1) == 1 ? unused : NULL;
}

KEEP static void *locker(void *unused)
{
    pthread_setname_np(pthread_self(), "locker");
    pthread_mutex_lock(&gate); // the wait for the gate
    pthread_mutex_unlock(&gate);
    return unused;
}

KEEP static void *worker(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < 30; i++) {
        spin(0.005);
        usleep(15000);
    }
    return unused;
}

KEEP static int wait_in_every_way(void)
{
    void *(*const starts[])(void *) = { sleeper, reader, locker, worker };
    pthread_t threads[4];
    if (pipe(pipe_ends))
        return 1;
    pthread_mutex_lock(&gate);
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, starts[i], NULL);
    nap();
    pthread_mutex_unlock(&gate);
    if (write(pipe_ends[1], "x", 1) != 1)
        return 1;
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

KEEP static void read_zeros(double seconds)
{
    static char buffer[4096];
    int fd = open("/dev/zero", O_RDONLY);
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        for (int i = 0; i < 1000; i++)
            (void)!read(fd, buffer, sizeof buffer); // the call of read
    }
}

KEEP static void touch_pages(double seconds)
{
    size_t size = 1 << 20;
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        volatile char *pages =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t i = 0; i < size; i += 4096)
            pages[i] = 1; // the first touch
        munmap((void *)pages, size);
    }
}

KEEP static int start_crowd(int count)
{
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_mutex_lock(&gate);
    for (int i = 0; i < count; i++) {
        if (pthread_create(&threads[i], &small, locker, NULL))
            return 77;
    }
    sleep(2);
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

KEEP int main(int argc, char **argv)
{
    if (argc < 3)
        return wait_in_every_way();
    if (strcmp(argv[1], "crowd") == 0)
        return start_crowd(atoi(argv[2]));
    (strcmp(argv[1], "calls") == 0 ? read_zeros : touch_pages)(atof(argv[2]));
    return 0;
}
