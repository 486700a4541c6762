// Spends its time inside and beneath the C library: in the first thread, in another, and in a
// signal handler.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

#define COUNT 2000

KEEP static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

KEEP static void *sort_and_print(void *result)
{
    for (double end = thread_seconds() + 0.15; thread_seconds() < end;) {
        int numbers[COUNT];
        char text[32];
        for (int i = 0; i < COUNT; i++) {
            numbers[i] = i * 7919 % COUNT;
            snprintf(text, sizeof text, "%d %f", i, i / 3.0);
        }
        qsort(numbers, COUNT, sizeof *numbers, compare);
    }
    return result;
}

KEEP static void handler(int number)
{
    spin(0.1 + 0 * number);
}

int main(void)
{
    pthread_t thread;
    sort_and_print(NULL);
    pthread_create(&thread, NULL, sort_and_print, NULL);
    pthread_join(thread, NULL);
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    return 0;
}
