// The performance monitoring units that the kernel describes in sysfs.
//
// PAYOFF_PMUS may name a folder that stands in for /sys/bus/event_source/devices. It has one more
// file, `processor`, with a name such as GenuineIntel-6-85.
#pragma once

#include <linux/perf_event.h>
#include <sched.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct pmu {
    const char *name;
    uint32_t type;
    bool is_core;       // it counts in one kind of core
    bool has_late_regs; // its precise samples have the registers of a later moment
    cpu_set_t cpus;     // on a hybrid processor, those of that kind; otherwise empty
    const char *cpu_list;
};

struct pmus {
    const char *folder;
    const char *processor; // vendor, family and model, as /proc/cpuinfo gives them
    VEC(struct pmu) all;
    VEC(const struct pmu *) cores; // only the kinds that this process may run on
    struct arena arena;
};

void pmus_init(struct pmus *pmus);
void pmus_deinit(struct pmus *pmus);

// NULL if there is none.
const struct pmu *pmus_find(const struct pmus *pmus, const char *name);

bool pmu_has_event(const struct pmus *pmus, const struct pmu *pmu, const char *event);

// Sets the bits for "NAME=VALUE", for "NAME" as 1, or for an event that the unit names.
MUST_CHECK struct error *pmu_apply_term(const struct pmus *pmus, const struct pmu *pmu,
                                        const char *term, struct perf_event_attr *attr);

// Reads a list such as "0-3,8". False if it is none.
bool cpu_list_parse(const char *text, cpu_set_t *cpus);

// Reads all of a decimal or 0x number.
bool event_number_parse(const char *text, uint64_t *number);
