// Preloaded into payoff, stands in for a kernel with hardware counters. Every hardware event that
// is opened is logged to $FAKE_PMU_LOG, and then really counts page faults.
//
//   FAKE_PMU_PRECISION  the highest precise_ip that it grants
//   FAKE_PMU_LACKS      a config that it refuses
//   FAKE_PMU_NO_ADDRESS makes it count time instead, whose samples touch no memory
//   FAKE_PMU_SHARE      the percentage of its time that each counter says it ran
//   FAKE_PMU_ATOM_CPU   makes it hybrid: type 10 counts on this CPU alone, and the rest on
//   FAKE_PMU_CORE_CPU   this one
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ATOM_TYPE 10

static uint64_t ids[4096];
static _Atomic unsigned id_count;

static long real_syscall(long number, const long *a)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static long setting(const char *name, long usual)
{
    return getenv(name) ? strtol(getenv(name), NULL, 0) : usual;
}

static void log_opening(const struct perf_event_attr *attr, const long *a, long fd)
{
    FILE *log = fopen(getenv("FAKE_PMU_LOG"), "ae");
    fprintf(
        log,
        "{\"type\": %u, \"config\": %llu, \"config1\": %llu, \"config2\": %llu, "
        "\"precise\": %d, \"period\": %llu, \"freq\": %d, \"user_only\": %d, \"user_chain\": %d, "
        "\"pid\": %d, \"cpu\": %d, \"leader\": %d, \"fd\": %ld}\n",
        attr->type, attr->config, attr->config1, attr->config2, attr->precise_ip,
        attr->sample_period, attr->freq, attr->exclude_kernel, !attr->exclude_callchain_user,
        (int)a[1], (int)a[2], (int)a[3], fd);
    fclose(log);
}

static long open_hardware_event(const struct perf_event_attr *attr, const long *a)
{
    if (attr->precise_ip > setting("FAKE_PMU_PRECISION", 0) ||
        (long)attr->config == setting("FAKE_PMU_LACKS", -1)) {
        errno = EOPNOTSUPP;
        return -1;
    }
    struct perf_event_attr faults = *attr;
    faults.type = PERF_TYPE_SOFTWARE;
    faults.config = PERF_COUNT_SW_PAGE_FAULTS;
    faults.sample_period = attr->freq ? 1 : attr->sample_period;
    if (getenv("FAKE_PMU_NO_ADDRESS")) {
        faults.config = PERF_COUNT_SW_TASK_CLOCK;
        faults.sample_period = 100000;
    }
    faults.freq = false;
    faults.exclude_kernel = true;
    faults.sample_stack_user = attr->sample_stack_user ? 64 : 0; // so that no sample is lost
    bool is_atom = attr->type == ATOM_TYPE || attr->config >> PERF_PMU_TYPE_SHIFT == ATOM_TYPE;
    long cpu =
        (int)a[2] >= 0 ? a[2] : setting(is_atom ? "FAKE_PMU_ATOM_CPU" : "FAKE_PMU_CORE_CPU", -1);
    long fd = real_syscall(SYS_perf_event_open, (long[6]){ (long)&faults, a[1], cpu, a[3], a[4] });
    if (fd >= 0) {
        ioctl((int)fd, PERF_EVENT_IOC_ID, &ids[id_count++ % 4096]);
        log_opening(attr, a, fd);
    }
    return fd;
}

static bool is_hardware_event(int fd)
{
    int saved_errno = errno;
    uint64_t id = 0;
    ioctl(fd, PERF_EVENT_IOC_ID, &id);
    errno = saved_errno;
    for (unsigned i = 0; id && i < id_count && i < 4096; i++) {
        if (ids[i] == id)
            return true;
    }
    return false;
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
    ssize_t size = real_syscall(SYS_read, (long[6]){ fd, (long)buf, (long)nbytes });
    uint64_t *running = (uint64_t *)buf + 2;
    if (size >= 24 && getenv("FAKE_PMU_SHARE") && is_hardware_event(fd))
        *running = *running * (uint64_t)setting("FAKE_PMU_SHARE", 100) / 100;
    return size;
}

long syscall(long sysno, ...)
{
    long a[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    const struct perf_event_attr *attr = (const void *)a[0];
    if (sysno == SYS_perf_event_open && attr->type != PERF_TYPE_SOFTWARE)
        return open_hardware_event(attr, a);
    return sysno == SYS_read ? read((int)a[0], (void *)a[1], (size_t)a[2]) : real_syscall(sysno, a);
}
