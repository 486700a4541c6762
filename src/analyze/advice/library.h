// Library functions whose cost a caller can usually avoid, and how.
#pragma once

#include "base/macros.h"

struct library_family {
    const char *const *names; // ends with NULL; a `*` stands for a suffix such as f or l
    const char *advice;
    bool allocates;
    bool frees;
};

// NULL if the function is in none. Its name may have a C library's decorations, or "@plt".
const struct library_family *library_family_of(const char *name);
