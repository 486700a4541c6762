// What the files that make up a trial share.
#pragma once

#include <sched.h>
#include <signal.h>

#include "snapshot/trial.h"

struct trial_thread {
    pid_t tid;
    pid_t original_tid; // as the program knows it
    uint64_t tid_word;  // to be cleared when it exits; 0 if the original made it
    bool is_at_work;    // the original was running, or the trial started it
    bool is_stopped;
    bool is_parked;  // it is not resumed
    bool has_exited; // so it is parked until the trial starts another in its place
};

// A descriptor that stands for more than it holds, so that a read may have no answer.
struct partial_descriptor {
    const struct frozen_descriptor *frozen;
    struct stat status; // tells it from a later one of the same number
};

enum call_treatment {
    CALL_SERVED, // by trial_serve_call(), or not at all
    CALL_REAL,
    CALL_FAKED, // it does nothing, and gives `errnum`
};

// Holds for a call whose argument, in the bits of `mask`, is `value`.
struct call_rule {
    int call;
    enum call_treatment treatment;
    int errnum;
    unsigned argument;
    uint32_t mask;
    uint32_t value;
};

struct trial {
    const struct snapshot *snapshot;
    struct injector leader;
    struct injector service; // a thread that runs none of the program, and makes payoff's calls
    struct pid_vec tids;
    VEC(struct trial_thread) threads;
    VEC(struct partial_descriptor) partials;
    VEC(struct call_rule) rules; // the first that holds counts
    VEC(struct trial_area) areas;
    VEC(const struct frozen_file *) changed_files;
    struct trial_thread_hook thread_hook;
    unsigned started_threads;
    bool has_lost_thread; // to an exit, for which any other may have been waiting
    struct trial_outcome outcome;
    const char *missing_file; // for lack of which a read had no answer
    uint64_t breakpoint;      // 0 for none
    bool has_hit_breakpoint;
    bool is_stopping;
    cpu_set_t own_cpus;   // of payoff's thread, before the trial
    cpu_set_t spare_cpus; // those of them that the trial leaves free
};

// trial_threads.c. A thread is known by its position, as starting one moves them all.

MUST_CHECK struct error *trial_build_threads(struct trial *trial);
void trial_pin_threads(struct trial *trial);

// Stands in for clone(). The new thread is left stopped. False if it asks for more than a thread.
bool trial_start_thread(struct trial *trial, size_t parent, const struct user_regs_struct *regs,
                        size_t *child);

// Stands in for exit(), and wakes whoever waits for it.
void trial_end_thread(struct trial *trial, size_t thread, const struct user_regs_struct *regs);

// trial_mappings.c

// Maps the files that the original had mapped. What is lost of one that has changed faults.
void trial_map_files(struct trial *trial);

// The path of such a file, if `address` is in its lost part; or NULL.
const char *trial_changed_file(const struct trial *trial, uint64_t address);

// trial_descriptors.c. Each of a trial's descriptors is of /dev/null, of a file in memory that is
// its own, or of one that it can only read. So whatever it writes goes nowhere.

void trial_open_descriptors(struct trial *trial);

// Stands in for openat(), with a result as the kernel gives it. False if nothing can.
bool trial_open(struct trial *trial, int folder, uint64_t path, int flags, long *result);

// Whether the trial has what the original would have read. `offset` is -1 for the present one.
bool trial_can_read(struct trial *trial, int fd, int64_t offset, uint64_t size);

// trial_rules.c

// From now on, each call that no rule makes real or fakes stops its thread.
MUST_CHECK struct error *trial_confine(struct trial *trial);

struct call_rule trial_rule_for(const struct trial *trial, long call, const uint64_t arguments[6]);

// trial_calls.c

// Does what stands in for a call, and gives its result as the kernel would. False if nothing can.
bool trial_serve_call(struct trial *trial, long call, const struct user_regs_struct *regs,
                      long *result);
