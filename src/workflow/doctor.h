// What works on this machine, for this user, found by trying it.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct check {
    const char *name;
    bool works;
    const char *detail; // what it gives or, if it does not work, why not and the remedy
};

struct checkup {
    VEC(struct check) checks;
    bool can_sample;
    struct arena arena;
};

void checkup_init(struct checkup *checkup);
void checkup_deinit(struct checkup *checkup);
