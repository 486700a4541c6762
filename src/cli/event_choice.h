// Turns -e, --preset and -g into a plan, with the definitions in the settings.
#pragma once

#include "analyze/query/settings.h"
#include "pmu/plan.h"

// The plan borrows from the settings.
void event_choice_begin(const struct settings *settings, enum event_use use,
                        struct event_plan *plan);

// Adds the lists of -e. Fails if the machine lacks any of them, and then ends with `alternative`.
MUST_CHECK struct error *event_choice_add_named(struct event_plan *plan,
                                                const struct string_vec *lists,
                                                const char *alternative);

// Adds the events of a preset or a group, of which the machine may lack any.
MUST_CHECK struct error *event_choice_add_set(struct event_plan *plan, const struct event_set *set);

struct sampling_choice {
    struct string_vec lists; // of -e
    struct string_vec presets;
    struct string_vec groups;
    struct settings settings;
    struct strset notes; // on the settings
    struct event_plan plan;
};

void sampling_choice_deinit(struct sampling_choice *choice);

// Makes the plan from the lists, presets and groups. Fails unless each gives something to sample.
MUST_CHECK struct error *sampling_choice_plan(struct sampling_choice *choice, bool is_system_wide);
