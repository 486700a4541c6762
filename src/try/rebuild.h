// Builds variants, by repeating those steps of the user's build that their remedies affect.
#pragma once

#include "try/variant.h"

// For one that is zeroed too.
void project_deinit(struct project *project);

// The variant that a set of remedies needs. A new one is added to `unbuilt`, unless its patch has
// failed. The first must be the baseline, with no remedies.
MUST_CHECK struct error *project_variant(struct project *project, remedy_set remedies,
                                         bool has_lines, struct variant_vec *unbuilt,
                                         struct variant **result);

// Builds them side by side. One that does not build gets a problem, which is no error. A guided
// one is built to gather its profile at first, and to use that when it is passed again.
MUST_CHECK struct error *project_build(struct project *project, const struct variant_vec *variants);

// About how long it takes to compile and link the hot sources, or all.
double project_build_seconds(const struct project *project, bool is_global);
