#include "measure/variants/pressure.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/vec.h"

// Larger than any last-level cache that one core can use. The threads only read, so they share it.
#define STREAM_BYTES (512 * MIB)
#define CHUNK_BYTES (64 * KIB)
#define MOST_STREAMS 64

struct pressure {
    uint8_t *memory;
    atomic_bool is_on;
    atomic_bool is_ending;
    atomic_size_t next_chunk;
    VEC(pthread_t) threads;
};

static void read_chunk(struct pressure *pressure)
{
    size_t offset = atomic_fetch_add(&pressure->next_chunk, CHUNK_BYTES) % STREAM_BYTES;
    const volatile uint8_t *chunk = pressure->memory + offset;
    for (size_t i = 0; i < CHUNK_BYTES; i += 64)
        (void)chunk[i];
}

static void *stream(void *argument)
{
    struct pressure *pressure = argument;
    const struct timespec nap = ns_to_timespec(50 * NS_PER_US);
    // The thread that times the bursts shares these CPUs, and must not wait for one.
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
    while (!pressure->is_ending) {
        if (pressure->is_on)
            read_chunk(pressure);
        else
            nanosleep(&nap, NULL);
    }
    return NULL;
}

struct error *pressure_create(size_t busy, struct pressure **result)
{
    if ((long)busy >= sysconf(_SC_NPROCESSORS_ONLN))
        return error_new("its threads leave no CPU free to stream memory");
    void *memory =
        mmap(NULL, STREAM_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_errno("there is no memory to stream through");
    madvise(memory, STREAM_BYTES, MADV_HUGEPAGE);
    *result = new_object(struct pressure);
    (*result)->memory = memset(memory, 1, STREAM_BYTES);
    return NULL;
}

struct error *pressure_start(struct pressure *pressure)
{
    cpu_set_t free_cpus = { 0 };
    sched_getaffinity(0, sizeof free_cpus, &free_cpus);
    for (int i = (int)pressure->threads.count; i < MIN(CPU_COUNT(&free_cpus), MOST_STREAMS); i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, stream, pressure) == 0)
            vec_push(&pressure->threads, thread);
    }
    return pressure->threads.count ? NULL
                                   : error_new("no thread could be started to stream memory");
}

void pressure_destroy(struct pressure *pressure)
{
    pressure->is_ending = true;
    vec_foreach (thread, &pressure->threads)
        pthread_join(*thread, NULL);
    munmap(pressure->memory, STREAM_BYTES);
    vec_deinit(&pressure->threads);
    free(pressure);
}

void pressure_set(struct pressure *pressure, bool is_on)
{
    pressure->is_on = is_on;
}
