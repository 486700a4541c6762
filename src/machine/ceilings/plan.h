// Which ceilings a machine has, and on which CPUs and how much data each is measured.
#pragma once

#include "machine/profile.h"

struct planned_ceiling {
    struct ceiling_key key;
    uint64_t working_set;
    bool is_quick; // advice needs it
};

struct ceilings_plan {
    VEC(struct planned_ceiling) ceilings; // in the order shown
    struct u32_vec cpus;                  // one for each usable core, `first_cpu` first
    uint32_t partners[KERNEL_COUNT];      // the other CPU of each core-to-core kernel
    bool lacks_memory;                    // too little is spare to get past the caches
};

void ceilings_plan_init(struct ceilings_plan *plan, const struct topology *topology,
                        unsigned first_cpu, uint64_t spare_memory);
void ceilings_plan_deinit(struct ceilings_plan *plan);
