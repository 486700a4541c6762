#include "pmu/generic_names.h"

#define HARDWARE(event) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event
#define SOFTWARE(event) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event

static const struct {
    const char *name;
    uint32_t type;
    uint64_t config;
} events[] = {
    { "cycles", HARDWARE(CPU_CYCLES) },
    { "cpu-cycles", HARDWARE(CPU_CYCLES) },
    { "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
    { "bus-cycles", HARDWARE(BUS_CYCLES) },
    { "instructions", HARDWARE(INSTRUCTIONS) },
    { "cache-references", HARDWARE(CACHE_REFERENCES) },
    { "cache-misses", HARDWARE(CACHE_MISSES) },
    { "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
    { "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
    { "branch-misses", HARDWARE(BRANCH_MISSES) },
    { "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
    { "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
    { "cpu-clock", SOFTWARE(CPU_CLOCK) },
    { "task-clock", SOFTWARE(TASK_CLOCK) },
    { "page-faults", SOFTWARE(PAGE_FAULTS) },
    { "faults", SOFTWARE(PAGE_FAULTS) },
    { "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
    { "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
    { "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
    { "cs", SOFTWARE(CONTEXT_SWITCHES) },
    { "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
    { "migrations", SOFTWARE(CPU_MIGRATIONS) },
};

// Both are in the order of the kernel's numbers. Each operation has its accesses, then its misses.
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
                                      "iTLB",      "branch",    "node" };
static const char *const outcomes[] = { "loads",        "load-misses", "stores",
                                        "store-misses", "prefetches",  "prefetch-misses" };

static bool encode_cache_event(const char *name, struct perf_event_attr *attr)
{
    for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
        for (size_t outcome = 0; outcome < ARRAY_SIZE(outcomes); outcome++) {
            AUTO_FREE char *known = xasprintf("%s-%s", caches[cache], outcomes[outcome]);
            if (strcasecmp(known, name) != 0)
                continue;
            uint64_t operation = outcome / 2;
            uint64_t is_miss = outcome % 2;
            attr->type = PERF_TYPE_HW_CACHE;
            attr->config = cache | operation << 8 | is_miss << 16;
            return true;
        }
    }
    return false;
}

bool generic_name_encode(const char *name, struct perf_event_attr *attr)
{
    array_foreach (event, events) {
        if (strcasecmp(event->name, name) == 0) {
            attr->type = event->type;
            attr->config = event->config;
            return true;
        }
    }
    return encode_cache_event(name, attr);
}

void generic_names_list(struct string_vec *names)
{
    array_foreach (event, events)
        vec_push(names, event->name);
    vec_push(names, "L1-dcache-load-misses");
    vec_push(names, "LLC-load-misses");
    vec_push(names, "dTLB-load-misses");
}
