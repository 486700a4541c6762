#include "record/write/spare_time.h"

#include "base/clock.h"
#include "target/procfs.h"

#define IDLE_PERCENT 60 // of one CPU, since the last look
#define IDLE_TURN (100 * NS_PER_MS)
#define BUSY_TURN (20 * NS_PER_MS)
#define BUSY_DIVISOR 100

// One step, such as inflating the C library's debug information, can take this long.
#define LONG_STEP (100 * NS_PER_MS)

static uint64_t read_idle(const cpu_set_t *allowed)
{
    AUTO_VEC struct cpu_times_vec cpus = { 0 };
    procfs_cpu_times(&cpus);
    uint64_t idle = 0;
    vec_foreach (cpu, &cpus) {
        if (CPU_ISSET((size_t)cpu->cpu, allowed))
            idle += cpu->idle;
    }
    return idle;
}

void spare_time_init(struct spare_time *spare)
{
    *spare = (struct spare_time){ .start_time = clock_now(), .look_time = clock_now() };
    sched_getaffinity(0, sizeof spare->cpus, &spare->cpus);
    spare->idle = read_idle(&spare->cpus);
}

static bool was_idle(struct spare_time *spare, uint64_t now)
{
    uint64_t idle = read_idle(&spare->cpus);
    bool is_enough = idle > spare->idle + (now - spare->look_time) * IDLE_PERCENT / 100;
    spare->idle = idle;
    spare->look_time = now;
    return is_enough;
}

uint64_t spare_time_begin(struct spare_time *spare)
{
    uint64_t now = clock_now();
    spare->is_idle = was_idle(spare, now);
    spare->cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (spare->is_idle)
        return now + IDLE_TURN;
    uint64_t share = (now - spare->start_time) / BUSY_DIVISOR;
    return spare->taken + LONG_STEP <= share ? now + BUSY_TURN : 0;
}

void spare_time_end(struct spare_time *spare)
{
    if (!spare->is_idle)
        spare->taken += clock_read(CLOCK_THREAD_CPUTIME_ID) - spare->cpu_time;
}
