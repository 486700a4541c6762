// Library functions whose cost a caller can usually avoid, and how.
#pragma once

#include "base/macros.h"

struct library_family {
    // Ends with NULL. A last `*` stands for a suffix such as f or l; but a name with `::` or `_*`
    // in it is a shell pattern.
    const char *const *names;
    const char *advice;
    const char *cause;      // NULL for "call"
    const char *flags;      // that may do away with the call, as gcc spells them
    const char *with_flags; // a sentence that says how
    bool scans;             // it walks over its data from the start
    bool allocates;
    bool frees;
    bool copies;
    bool compares;
};

// NULL if the function is in none. Its name may have a C library's decorations, or "@plt".
const struct library_family *library_family_of(const char *name);
