// What /proc says about other processes. A task may end at any moment, so failure is ordinary:
// these return false or NULL, with errno set. Any thread's id will do for a `pid`, which helps once
// a process's first thread has ended and its own entry shows no memory.
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/vec.h"

#define TASK_NAME_SIZE 64

VEC_TYPE(pid_vec, pid_t);

// Opens /proc/PID/task/TID/NAME for reading, or /proc/PID/NAME if `tid` is 0. Gives -1 on failure.
int procfs_open(pid_t pid, pid_t tid, const char *name);

// The same for a file that is read often. The descriptor stays in *kept, which starts at -1, while
// *spare_fds lasts. After that it is put in *temporary, for the caller to close.
int procfs_keep_open(pid_t pid, pid_t tid, const char *name, size_t *spare_fds, int *kept,
                     int *temporary);

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    dev_t device;
    uint64_t inode;
    bool is_readable;
    bool is_writable;
    bool is_executable;
    bool is_shared;
    const char *path; // as the kernel gives it: "", "[stack]", "/bin/sh", "/tmp/a (deleted)"
};

// In order of address. A zeroed list is empty and ready to use.
struct mapping_list {
    VEC_FIELDS(struct mapping);
    struct arena paths;
};

// As PROT_ flags.
uint64_t mapping_protection(const struct mapping *mapping);

void mapping_list_deinit(struct mapping_list *list);

// Replaces the contents of `list`.
bool procfs_maps(pid_t pid, struct mapping_list *list);

// These append. procfs_children() gives the children of one thread.
bool procfs_threads(pid_t pid, struct pid_vec *tids);
bool procfs_children(pid_t pid, pid_t tid, struct pid_vec *children);

// The arguments joined by spaces, or NULL if there are none. The caller frees it.
char *procfs_command(pid_t pid);

// The same, with its words quoted as for a shell.
char *procfs_quoted_command(pid_t pid);

// The value that the process started with for an environment variable. The caller frees it.
char *procfs_getenv(pid_t pid, const char *name);

struct task_stat {
    char name[TASK_NAME_SIZE];
    char state; // R running or runnable, S, D, T stopped, t stopped by a tracer, Z ended
    pid_t parent_pid;
    unsigned flags; // the kernel's PF_ flags
    unsigned thread_count;
    int cpu; // where it last ran, or -1 if the kernel does not say
    uint64_t page_faults;
    bool has_reaped; // any child

    // In nanoseconds, but only as fine as the clock tick of 10 ms.
    uint64_t user_time;
    uint64_t system_time;
    uint64_t children_user_time; // of those that the process has waited for
    uint64_t children_system_time;
    uint64_t start_time; // since boot

    uint64_t stack_start; // 0 if payoff may not inspect the task, or it has no memory
    uint64_t code_start;
    uint64_t arguments_start;
    uint64_t arguments_end;
};

// One thread's figures, or the whole process's if `tid` is 0.
bool procfs_stat(pid_t pid, pid_t tid, struct task_stat *stat);

// The time since the task was started.
uint64_t procfs_age(const struct task_stat *stat);

// Whether job control, or a tracer, has stopped the process.
bool procfs_is_stopped(pid_t pid);

// A thread's CPU time in nanoseconds, from schedstat, which some kernels lack. It is exact for a
// thread that is off its CPU, and up to a scheduler tick behind for one that is running.
bool procfs_cpu_time(pid_t pid, pid_t tid, uint64_t *cpu_time);

// All that schedstat holds.
struct task_schedule {
    uint64_t cpu_time;
    uint64_t queue_time; // spent waiting for a CPU; a wait counts only once it is over
    uint64_t turns;      // how often the thread was given a CPU
};

// Where a blocked thread is. Reading it takes the same permission as tracing does.
struct task_syscall {
    bool is_running; // or runnable; then nothing else is known
    int64_t number;  // -1 outside a system call
    uint64_t first_argument;
    uint64_t sp;
    uint64_t ip;
};

// These read a file that is kept open, which is several times cheaper.
bool procfs_stat_from(int fd, struct task_stat *stat);
bool procfs_schedule_from(int fd, struct task_schedule *schedule);
bool procfs_syscall_from(int fd, struct task_syscall *call);

struct task_identity {
    pid_t inner_pid;  // in its own namespace
    uid_t file_owner; // of the files that it makes
};

bool procfs_identity(pid_t pid, struct task_identity *identity);

// A number from the status file, such as "TracerPid" in base 10 or "SigIgn" in base 16.
bool procfs_status_field(pid_t pid, pid_t tid, const char *field, int base, uint64_t *value);

// What one CPU has done since boot, to the nearest 10 ms.
struct cpu_times {
    int cpu;
    uint64_t busy; // running tasks
    uint64_t idle; // waiting for I/O included
    uint64_t stolen;
};

VEC_TYPE(cpu_times_vec, struct cpu_times);

// Appends those of every CPU that is online.
void procfs_cpu_times(struct cpu_times_vec *cpus);
