// The counters to open for some events. Each has been tried on this machine, so that a program is
// never started for events that it cannot have.
//
// An event is a weighted sum of terms, most often of one. A term has a counter for each kind of
// core that the program may run on.
#pragma once

#include <sys/types.h>

#include "pmu/encode.h"

#define PLAN_MOST_COUNTERS 48

enum event_use {
    EVENTS_COUNTED,
    EVENTS_SAMPLED,
    EVENTS_SAMPLED_SYSTEM_WIDE,
};

struct planned_event {
    const char *name;
    const char *absence; // why this machine does not have it, or NULL
    unsigned precision;  // the least that its counters were granted
    bool is_time;
    bool is_hardware;
    bool is_partial; // the user chose one kind of core, so time on others is no multiplexing
};

struct counter {
    struct perf_event_attr attr; // type, configs, modes, precision, and any fixed period
    uint32_t event;
    uint32_t term;   // counts up through the plan
    uint32_t leader; // of its group: an earlier counter, or itself
    uint64_t weight; // 0 for one that is there only because another needs it
    const struct pmu *core;
    bool has_late_regs;  // as in struct pmu
    bool is_memory_only; // as in struct event_code
};

struct event_plan {
    struct event_vocabulary vocabulary;
    enum event_use use;
    VEC(struct planned_event) events;
    VEC(struct counter) counters;
    uint32_t term_count;
    struct arena arena;
};

// Add any aliases to the vocabulary before the first event.
void event_plan_init(struct event_plan *plan, enum event_use use);
void event_plan_deinit(struct event_plan *plan);

// Adds a list of events. Those that the machine lacks stay in the plan with their `absence` and no
// counters. A name that is there already is not added again.
MUST_CHECK struct error *event_plan_add(struct event_plan *plan, const char *list);

// One sentence for each reason that events are absent.
void event_plan_explain(const struct event_plan *plan, struct arena *arena,
                        struct string_vec *sentences);

// `model`, made to count what the counter does. Reading it gives count, enabled and running time.
struct perf_event_attr counter_attr(const struct counter *counter,
                                    const struct perf_event_attr *model);

bool counter_runs_on(const struct counter *counter, uint32_t cpu);
