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
    int64_t own; // payoff's
};

struct run_info {
    struct run_recording recording; // the collector adds its own name, rate and label
    struct machine_times before;    // when collection last went on
    struct machine_times during;    // collection, up to its last pause
    bool is_paused;
    struct arena arena;
};

// Call it as the program starts.
void run_info_init(struct run_info *run_info, char *const *argv);
void run_info_deinit(struct run_info *run_info);

// Call it as soon as the program has ended.
void run_info_conclude(struct run_info *run_info, const struct program *program);

// For a collector that is not at work all the time. What happens in a pause is left out.
void run_info_pause(struct run_info *run_info);
void run_info_set_collecting(struct run_info *run_info, bool is_on);

// Concludes a recording of anything but one whole run of a program. `usage` is that of the sampled
// processes during `elapsed`, or NULL if it is unknown.
void run_info_conclude_part(struct run_info *run_info, uint64_t elapsed,
                            const struct rusage *usage);
