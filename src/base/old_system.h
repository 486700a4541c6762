// What payoff uses and older systems' headers lack, back to RHEL 8: glibc 2.28 and Linux 4.18.
// Where they lack any of it, CMake includes this file before every source. Whether the running
// kernel has a thing is another matter, which its user must find out.
#pragma once

#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#undef MAP_TYPE // base/map.h has its own

#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#endif
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE (1U << 1)
#endif

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

// These are enumerators, which the preprocessor cannot ask about.
#define PERF_FORMAT_LOST (1U << 4)
#define PERF_SAMPLE_WEIGHT_STRUCT (1U << 24)

#ifndef PERF_RECORD_MISC_MMAP_BUILD_ID
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)
#endif

#ifndef SECCOMP_RET_USER_NOTIF
struct seccomp_notif {
    __u64 id;
    __u32 pid;
    __u32 flags;
    struct seccomp_data data;
};

struct seccomp_notif_resp {
    __u64 id;
    __s64 val;
    __s32 error;
    __u32 flags;
};

#define SECCOMP_RET_USER_NOTIF 0x7fc00000U
#define SECCOMP_FILTER_FLAG_NEW_LISTENER (1UL << 3)
#define SECCOMP_IOCTL_NOTIF_RECV _IOWR('!', 0, struct seccomp_notif)
#define SECCOMP_IOCTL_NOTIF_SEND _IOWR('!', 1, struct seccomp_notif_resp)
#endif
#ifndef SECCOMP_USER_NOTIF_FLAG_CONTINUE
#define SECCOMP_USER_NOTIF_FLAG_CONTINUE 1UL
#endif

#if !__GLIBC_PREREQ(2, 34)
static inline void closefrom(int lowest)
{
    struct rlimit limit;
    if (syscall(SYS_close_range, lowest, ~0U, 0) == 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    for (rlim_t fd = (rlim_t)lowest; fd < limit.rlim_cur; fd++)
        close((int)fd);
}
#endif

#if !__GLIBC_PREREQ(2, 32)
static inline const char *sigabbrev_np(int number)
{
    static const char *const names[] = {
        NULL,   "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
        "SEGV", "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
        "TTOU", "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS",
    };
    return number > 0 && number <= SIGSYS ? names[number] : NULL;
}
#endif

#if !__GLIBC_PREREQ(2, 31)
static inline struct timespec as_real_time(clockid_t clock, const struct timespec *time)
{
    struct timespec now, real;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &real);
    long long ns = (real.tv_sec + time->tv_sec - now.tv_sec) * 1000000000LL + real.tv_nsec +
                   time->tv_nsec - now.tv_nsec;
    return (struct timespec){ ns / 1000000000, ns % 1000000000 };
}

#define pthread_cond_clockwait(condition, lock, clock, until) \
    pthread_cond_timedwait(condition, lock, (struct timespec[]){ as_real_time(clock, until) })
#define pthread_clockjoin_np(thread, result, clock, until) \
    pthread_timedjoin_np(thread, result, (struct timespec[]){ as_real_time(clock, until) })
#endif
