// Two threads, each on a CPU of its own, use a structure in the way that the argument names. They
// go on until they have run side by side for long enough, however busy the machine is.
#define _GNU_SOURCE 1
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

enum {
    STEPS = 2000,
    TOGETHER_NS = 120000000,
    LONGEST_STEP_NS = 500000
};

static struct counters {
    _Alignas(64) atomic_long first;
    atomic_long second;
    volatile long plain_first;
    volatile long plain_second;
    _Alignas(128) atomic_long distant;
} counters;

static struct {
    _Alignas(128) atomic_long beats;
} hearts[2];

static _Alignas(128) atomic_long together;
static _Alignas(128) const char *mode;

static bool is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static void add(atomic_long *counter)
{
    for (int i = 0; i < STEPS; i++)
        atomic_fetch_add(counter, 1); // the atomic add
}

static void step(long self)
{
    if (is("false"))
        add(self ? &counters.second : &counters.first);
    else if (is("true"))
        add(&counters.first);
    else if (is("apart"))
        add(self ? &counters.distant : &counters.first);
    else if (is("handed"))
        add((together > TOGETHER_NS / 2) == self ? &counters.first : &counters.distant);
    volatile long *plain = self ? &counters.plain_second : &counters.plain_first;
    for (int i = is("plain") ? 8 * STEPS : 0; i > 0; i--)
        *plain += i;
    for (int i = is("read") ? 8 * STEPS : 0; i > 0; i--)
        (void)*plain;
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void take_cpu(long position)
{
    cpu_set_t allowed, chosen;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&chosen);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && position-- == 0)
            CPU_SET(cpu, &chosen);
    }
    sched_setaffinity(0, sizeof chosen, &chosen);
}

static void *work(void *argument)
{
    long self = (long)argument;
    take_cpu(self);
    while (together < TOGETHER_NS) {
        long beats = hearts[!self].beats;
        long start = now();
        step(self);
        hearts[self].beats++;
        long took = now() - start;
        if (self && beats != hearts[0].beats && took < LONGEST_STEP_NS)
            together += took;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    mode = argv[argc - 1];
    pthread_t threads[2];
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
