// What the kernel lets this user do with perf events, and why not more.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

// The system call, close-on-exec. Gives -1 with errno set on failure.
int perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu);
int perf_open_in_group(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader_fd);

// The true reason for a failure of perf_open with `errnum`, and the remedy, in one line.
MUST_CHECK struct error *perf_refusal(int errnum);

// What decides who may use perf events here.
struct perf_policy {
    bool has_level;
    long level;       // kernel.perf_event_paranoid
    bool is_filtered; // by seccomp
};

struct perf_policy perf_read_policy(void);

// perf_refusal() under a given policy: for an event on a thread, and for one on a whole CPU.
MUST_CHECK struct error *perf_explain_refusal(int errnum, struct perf_policy policy);
MUST_CHECK struct error *perf_explain_system_refusal(int errnum, struct perf_policy policy);

struct perf_access {
    bool sees_kernel; // samples may be taken in the kernel
    bool counts_lost; // PERF_FORMAT_LOST exists
};

// Tries events on this thread. Fails if it may not even sample itself.
MUST_CHECK struct error *perf_probe(struct perf_access *access);

// Tries an event on a whole CPU, which it never enables.
MUST_CHECK struct error *perf_probe_system(void);
