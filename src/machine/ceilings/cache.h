// This processor's ceilings, as kept on disk.
//
// A noisy figure is kept only as that, and only for an hour: long enough that a machine which is
// always noisy is not measured again after every run.
#pragma once

#include "base/error.h"
#include "machine/profile.h"

// Appends the steady figures and, if asked, the noisy ones.
void ceiling_cache_load(bool noisy_too, struct ceiling_vec *ceilings);

// A noisy figure never replaces a steady one.
MUST_CHECK struct error *ceiling_cache_add(const struct ceiling_vec *ceilings);
