// What all the parts of one `payoff try` share: a folder, the processes, and the time that is left.
#pragma once

#include "base/strset.h"
#include "try/process.h"

struct scratch {
    const char *path;             // removed, with all that is in it, by scratch_deinit()
    const char *root;             // the user's current folder, as a real path
    struct string_vec root_names; // that, and its name in $PWD
    const char *tmp_setting;      // TMPDIR=...
    struct string_vec env;        // payoff's own
    struct launcher *launcher;
    uint64_t deadline;
    struct strset notes; // for the user
    struct arena arena;
};

MUST_CHECK struct error *scratch_init(struct scratch *scratch, double budget);

// For one that is zeroed too.
void scratch_deinit(struct scratch *scratch);

// The path of a name in the folder, where there is now nothing.
const char *scratch_file(struct scratch *scratch, const char *format, ...) PRINTF_LIKE(2);

// 0 once the user has interrupted.
double scratch_seconds_left(struct scratch *scratch);

// The earlier of the deadline and so many seconds from now.
uint64_t scratch_deadline_in(const struct scratch *scratch, double seconds);
