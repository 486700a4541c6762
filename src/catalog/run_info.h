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

struct circumstances {
    struct run_recording recording; // the collector adds its own name, rate and label
    struct machine_times before;    // when collection last went on
    struct machine_times during;    // collection, up to its last pause
    bool is_paused;
    struct arena arena;
};

// Call it as the program starts.
void circumstances_init(struct circumstances *circumstances, char *const *argv);
void circumstances_deinit(struct circumstances *circumstances);

// Call it as soon as the program has ended.
void circumstances_conclude(struct circumstances *circumstances, const struct program *program);

// For a collector that is not at work all the time. What happens in a pause is left out.
void circumstances_pause(struct circumstances *circumstances);
void circumstances_set_collecting(struct circumstances *circumstances, bool is_on);

// Concludes a recording of anything but one whole run of a program. `usage` is that of the sampled
// processes during `elapsed`, or NULL if it is unknown.
void circumstances_conclude_part(struct circumstances *circumstances, uint64_t elapsed,
                                 const struct rusage *usage);
