// Applies diffs in a variant's shadow.
#pragma once

#include "try/variant.h"

// Applies the variant's patches as `patch -p1` would, and lists the files that changed. One that
// does not apply is the variant's problem, and no error.
MUST_CHECK struct error *variant_patch(struct project *project, struct variant *variant);
