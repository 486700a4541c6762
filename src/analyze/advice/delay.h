// Findings about waiting, whose cost is elapsed time and not CPU time.
#pragma once

#include "analyze/advice/rule.h"

struct delay {
    const char *cause;
    uint32_t frame; // the user's
    uint32_t process;
    double elapsed; // that it affects
    double saving;
    uint32_t line;      // if it is not the frame's
    bool is_fixed_cost; // it would not shrink if the program's own code were faster
};

// How much faster the whole program would be with `saving` seconds less of elapsed time.
double delay_speedup(const struct evidence *evidence, double saving);

// Adds a finding with its gain as a bound. NULL if the saving is too small to be worth one, or no
// code of the user's is involved.
struct finding *advice_add_delay(struct advice *advice, const struct evidence *evidence,
                                 struct delay delay);

// The costliest of the user's functions, by `times`, which is indexed by context. `elapsed` is all
// of the time in that function.
struct delay costliest_function(const struct evidence *evidence, const double *times,
                                uint32_t *context);

// One with only its place filled in: the user's frame at which the thread worked most.
struct delay delay_at_thread(const struct thread_study *study, uint32_t thread);
