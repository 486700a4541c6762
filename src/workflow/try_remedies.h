// Turns the [remedy] sections of the settings into the list of what to try.
#pragma once

#include "analyze/query/settings.h"
#include "workflow/try_symptoms.h"

// The built-in remedies, and then all that settings_load() reads. Fails on a faulty remedy.
MUST_CHECK struct error *remedies_load(struct settings *settings, struct strset *notes);

// Appends those that fit this program, build and machine, the most promising first, and notes the
// packages that would allow more. Leaves `spare` places in the list.
void remedies_choose(const struct settings *settings, const struct project *project,
                     const struct symptoms *symptoms, size_t spare, struct remedy_vec *remedies);

// Fails unless there is such a remedy.
MUST_CHECK struct error *remedies_check_name(const struct settings *settings, const char *name);

// Appends the one of that name, whatever the profile says. Fails if it is not installed.
MUST_CHECK struct error *remedies_add_named(const struct settings *settings,
                                            const struct project *project,
                                            const struct symptoms *symptoms, const char *name,
                                            struct remedy_vec *remedies);

// Those in the list that have these names.
remedy_set remedies_named(const struct remedy_vec *remedies, const struct string_vec *names);

// What is assumed by the remedies that begin with any of these flags; NULL for nothing.
const char *remedies_assumed_by(const struct settings *settings, const struct string_vec *flags,
                                struct arena *arena);
