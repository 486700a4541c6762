// Applies diffs in a variant's shadow, and says what they mean for its build.
#pragma once

#include "try/variant.h"

#define LARGEST_PATCH (64 * MIB)

#define CONFIGURING_ADVICE                                                                     \
    "Give --build a command that also configures, such as 'rm -rf build && cmake -B build && " \
    "cmake --build build', or try the flags with --flags"

// Applies the variant's patches as `patch -p1` would, or -p0 if only that finds their files, and
// lists the files that changed. One that does not apply, or would not take effect, is the variant's
// problem and no error.
MUST_CHECK struct error *variant_patch(struct project *project, struct variant *variant);

bool patch_affects(const struct variant *variant, const struct step *step);

// Whether the steps themselves may change, as by a patch to a Makefile or to a generator's input.
bool patch_needs_whole_build(const struct project *project, const struct variant *variant);

// Whether any of the paths is in the set.
bool paths_meet(const struct strset *set, const struct string_vec *paths);
