#include "record/perf/idle.h"

#include "base/clock.h"
#include "target/procfs.h"

#define POLL_INTERVAL (100 * NS_PER_MS)

void idle_deinit(struct idle *idle)
{
    idle_times_deinit(&idle->times);
}

static void read_cpus(struct idle *idle, struct feed *feed, uint64_t now)
{
    AUTO_VEC struct cpu_times_vec cpus = { 0 };
    procfs_cpu_times(&cpus);
    vec_foreach (cpu, &cpus) {
        bool is_new;
        uint64_t *last = idle_times_get(&idle->times, cpu->cpu, &is_new);
        if (idle->is_collecting && !is_new && cpu->idle > *last) {
            struct clock_time time = {
                .time = now, .cpu_time = cpu->idle - *last, .is_idle = true, .cpu = cpu->cpu
            };
            feed_clock_time(feed, &time);
        }
        *last = MAX(*last, cpu->idle);
    }
    idle->next_poll_time = now + POLL_INTERVAL;
}

void idle_set_collecting(struct idle *idle, struct feed *feed, bool is_on)
{
    read_cpus(idle, feed, clock_now());
    idle->is_collecting = is_on;
}

void idle_poll(struct idle *idle, struct feed *feed, uint64_t now)
{
    if (idle->is_collecting && now >= idle->next_poll_time)
        read_cpus(idle, feed, now);
}
