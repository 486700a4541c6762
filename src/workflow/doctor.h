// What works on this machine, for this user, found by trying it.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct check {
    const char *name;
    bool works;
    const char *detail; // what it gives or, if it does not work, why not and the remedy
};

struct doctor_report {
    VEC(struct check) checks;
    bool can_sample;
    struct arena arena;
};

void doctor_report_init(struct doctor_report *doctor_report);
void doctor_report_deinit(struct doctor_report *doctor_report);
