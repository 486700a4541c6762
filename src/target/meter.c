#include "target/meter.h"

#include "base/clock.h"
#include "target/tree.h"

#define MOST_ATTEMPTS 4

void meter_deinit(struct meter *meter)
{
    meter_readings_deinit(&meter->last);
}

// The process's own clock is exact, where /proc rounds to a tick.
static uint64_t exact_cpu_time(pid_t pid, uint64_t rounded)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return rounded;
    return timespec_to_ns(time);
}

static bool read_process(pid_t pid, struct meter_reading *reading)
{
    struct task_stat stat;
    if (!procfs_stat(pid, 0, &stat))
        return false;
    *reading = (struct meter_reading){
        .start_time = stat.start_time,
        .own = { exact_cpu_time(pid, stat.user_time + stat.system_time), stat.system_time },
        .children = { stat.children_user_time + stat.children_system_time,
                      stat.children_system_time },
    };
    return true;
}

// Those that were known before are read too, for they may have been orphaned.
static void read_tree(const struct meter *meter, struct meter_readings *readings)
{
    struct meter_reading reading;
    if (!meter->has_begun && read_process(meter->root, &reading))
        *meter_readings_get(readings, meter->root, NULL) = reading;
    vec_foreach (known, &meter->last) {
        if (read_process(known->key, &reading) && reading.start_time == known->value.start_time)
            *meter_readings_get(readings, known->key, NULL) = reading;
    }
    for (size_t i = 0; i < readings->count; i++) {
        AUTO_VEC struct pid_vec children = { 0 };
        tree_add_children(readings->items[i].key, &children);
        vec_foreach (child, &children) {
            if (!meter_readings_find(readings, *child) && read_process(*child, &reading))
                *meter_readings_get(readings, *child, NULL) = reading;
        }
    }
}

// A child that is waited for in the midst of a reading may be seen twice, or not at all.
static bool is_consistent(const struct meter_readings *readings)
{
    vec_foreach (entry, readings) {
        struct meter_reading again;
        if (!read_process(entry->key, &again) ||
            again.children.total != entry->value.children.total)
            return false;
    }
    return true;
}

static struct meter_readings take_readings(const struct meter *meter)
{
    struct meter_readings readings = { 0 };
    read_tree(meter, &readings);
    for (int attempt = 1; attempt < MOST_ATTEMPTS && !is_consistent(&readings); attempt++) {
        meter_readings_deinit(&readings);
        read_tree(meter, &readings);
    }
    return readings;
}

static void keep_readings(struct meter *meter, struct meter_readings readings)
{
    meter_readings_deinit(&meter->last);
    meter->last = readings;
    meter->has_begun = true;
    meter->credit = (struct cpu_usage){ 0 };
}

void meter_include(struct meter *meter, pid_t pid, uint64_t start_time)
{
    struct meter_reading *reading = meter_readings_get(&meter->last, pid, NULL);
    if (reading->start_time != start_time)
        *reading = (struct meter_reading){ .start_time = start_time };
}

void meter_credit(struct meter *meter, const struct rusage *usage)
{
    meter->credit.total += timeval_to_ns(usage->ru_utime) + timeval_to_ns(usage->ru_stime);
    meter->credit.system += timeval_to_ns(usage->ru_stime);
}

void meter_skip(struct meter *meter)
{
    keep_readings(meter, take_readings(meter));
}

static void add_growth(struct cpu_usage *sum, struct cpu_usage before, struct cpu_usage after)
{
    sum->total += after.total - MIN(before.total, after.total);
    sum->system += after.system - MIN(before.system, after.system);
}

static const struct meter_reading *find_same(const struct meter_readings *readings,
                                             const struct meter_readings_entry *process)
{
    const struct meter_reading *found = meter_readings_find(readings, process->key);
    return found && found->start_time == process->value.start_time ? found : NULL;
}

void meter_count(struct meter *meter)
{
    static const struct meter_reading unborn;
    struct meter_readings readings = take_readings(meter);
    struct cpu_usage reaped = meter->credit;
    vec_foreach (process, &readings) {
        const struct meter_reading *before = find_same(&meter->last, process) ?: &unborn;
        add_growth(&meter->sum, before->own, process->value.own);
        add_growth(&reaped, before->children, process->value.children);
    }

    // A parent is credited with its child's whole life, part of which was read before.
    struct cpu_usage read_before = { 0 };
    vec_foreach (process, &meter->last) {
        if (!find_same(&readings, process)) {
            add_growth(&read_before, unborn.own, process->value.own);
            add_growth(&read_before, unborn.children, process->value.children);
        }
    }
    add_growth(&meter->sum, read_before, reaped);
    meter->has_lost_root |= !meter_readings_find(&readings, meter->root);
    keep_readings(meter, readings);
}

static struct timeval ns_to_timeval(uint64_t ns)
{
    return (struct timeval){ (time_t)(ns / NS_PER_S), (suseconds_t)(ns % NS_PER_S / NS_PER_US) };
}

struct rusage meter_usage(const struct meter *meter)
{
    uint64_t system = MIN(meter->sum.system, meter->sum.total);
    return (struct rusage){ .ru_utime = ns_to_timeval(meter->sum.total - system),
                            .ru_stime = ns_to_timeval(system) };
}
