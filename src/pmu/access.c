#include "pmu/access.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "target/gvisor.h"
#include "target/privilege.h"

#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"

// The strictest level at which users may still sample their own programs.
#define PARANOID_ENOUGH 2

int perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
    return perf_open_in_group(attr, pid, cpu, -1);
}

int perf_open_in_group(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader_fd)
{
    struct perf_event_attr sized = *attr;
    sized.size = sizeof sized;
    return (int)syscall(SYS_perf_event_open, &sized, pid, cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);
}

// The kernel checks the flags before any permission, so only a filter answers otherwise.
static bool is_filtered(void)
{
    return prctl(PR_GET_SECCOMP) > 0 && syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 &&
           errno != EINVAL;
}

struct perf_policy perf_read_policy(void)
{
    struct perf_policy policy = { .is_filtered = is_filtered() };
    policy.has_level = file_read_integer(PARANOID_PATH, &policy.level);
    return policy;
}

struct error *perf_refusal(int errnum)
{
    return perf_explain_refusal(errnum, perf_read_policy());
}

struct error *perf_explain_system_refusal(int errnum, struct perf_policy policy)
{
    bool is_denied = errnum == EACCES || errnum == EPERM;
    if (!is_denied || policy.is_filtered || !policy.has_level || policy.level <= 0)
        return perf_explain_refusal(errnum, policy);
    return privilege_advise(error_new("kernel.perf_event_paranoid is %ld, which keeps events on "
                                      "whole CPUs for privileged users",
                                      policy.level),
                            "PERFMON", "kernel.perf_event_paranoid=0");
}

struct error *perf_explain_refusal(int errnum, struct perf_policy policy)
{
    bool is_denied = errnum == EACCES || errnum == EPERM;
    if (gvisor_is_kernel())
        return error_new("this is a gVisor sandbox, which has no perf events");
    if (errnum == ENOSYS && !policy.has_level)
        return error_new("this kernel has no perf events. Use one built with CONFIG_PERF_EVENTS");
    if (policy.is_filtered)
        return error_new("a seccomp filter blocks perf_event_open, as in most containers. Start "
                         "the container with --cap-add PERFMON, or allow the call in its profile");
    if (is_denied && policy.has_level && policy.level > PARANOID_ENOUGH)
        return privilege_advise(
            error_new("kernel.perf_event_paranoid is %ld, which forbids perf events", policy.level),
            "PERFMON", "kernel.perf_event_paranoid=2");

    errno = errnum;
    struct error *error = error_errno("perf_event_open failed");
    if (is_denied)
        return error_advise(error, "A security module such as SELinux may forbid it, or payoff "
                                   "may not inspect the process; see the audit log");
    if (errnum == EMFILE)
        return error_advise(error, "Raise the limit on open files with ulimit -n");
    return error_advise(error, "It needs Linux 4.1 or later, with software perf events");
}

static bool can_open(struct perf_event_attr attr)
{
    AUTO_FD int fd = perf_open(&attr, 0, -1);
    return fd >= 0;
}

static const struct perf_event_attr plain = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .sample_period = NS_PER_MS,
    .disabled = true,
    .exclude_kernel = true,
    .use_clockid = true,
    .clockid = CLOCK_MONOTONIC,
};

struct error *perf_probe_system(void)
{
    AUTO_FD int fd = perf_open(&plain, -1, MAX(sched_getcpu(), 0));
    int errnum = errno;
    return fd < 0 ? perf_explain_system_refusal(errnum, perf_read_policy()) : NULL;
}

struct error *perf_probe(struct perf_access *access)
{
    AUTO_FD int fd = perf_open(&plain, 0, -1);
    if (fd < 0)
        return perf_refusal(errno);

    struct perf_event_attr with_kernel = plain;
    with_kernel.exclude_kernel = false;
    access->sees_kernel = can_open(with_kernel);

    struct perf_event_attr with_lost = plain;
    with_lost.read_format = PERF_FORMAT_LOST;
    access->counts_lost = can_open(with_lost);
    return NULL;
}
