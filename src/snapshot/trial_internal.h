// What the files that make up a trial share.
#pragma once

#include <sched.h>
#include <signal.h>

#include "snapshot/trial.h"

struct trial_thread {
    pid_t tid;
    bool is_at_work; // the original was running
    bool is_stopped;
    bool is_parked; // it is never resumed
};

struct trial_input {
    const struct frozen_input *frozen;
    uint64_t offset;
};

struct trial {
    const struct snapshot *snapshot;
    struct injector leader;
    struct pid_vec tids;
    VEC(struct trial_thread) threads;
    VEC(struct trial_input) inputs;
    VEC(struct trial_area) areas;
    VEC(const struct frozen_file *) changed_files;
    struct trial_outcome outcome;
    uint64_t breakpoint; // 0 for none
    bool has_hit_breakpoint;
    bool is_stopping;
    cpu_set_t own_cpus;   // of payoff's thread, before the trial
    cpu_set_t spare_cpus; // those of them that the trial leaves free
};

// Maps the files that the original had mapped. What is lost of one that has changed faults.
void trial_map_files(struct trial *trial);

// The path of such a file, if `address` is in its lost part; or NULL.
const char *trial_changed_file(const struct trial *trial, uint64_t address);

// From now on, each call that could reach the outside stops its thread for trial_serve_call().
MUST_CHECK struct error *trial_confine(struct trial *trial);

// Does what stands in for the call in `regs`, and gives its result. False if nothing can.
bool trial_serve_call(struct trial *trial, const struct user_regs_struct *regs, long *result);
