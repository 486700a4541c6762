// What a run file says about a run as a whole: the command, the machine, and how it went.
#pragma once

#include "base/arena.h"
#include "run/rows.h"
#include "target/program.h"

// CPU time since boot, on the CPUs that payoff may use.
struct machine_times {
    bool are_known;
    int64_t busy;
    int64_t stolen;
};

struct circumstances {
    struct run_recording recording; // the collector adds its own name, rate and label
    struct machine_times before;
    struct arena arena;
};

// Call it as the program starts.
void circumstances_init(struct circumstances *circumstances, char *const *argv);
void circumstances_deinit(struct circumstances *circumstances);

// Call it as soon as the program has ended.
void circumstances_conclude(struct circumstances *circumstances, const struct program *program);
