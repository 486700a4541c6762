// Files that are to be removed if Ctrl-C or the like ends payoff. For one set at a time.
#pragma once

#include "base/vec.h"

// `paths` is borrowed until litter_forget().
void litter_watch(const struct string_vec *paths);
void litter_forget(void);
