// Files that are to be removed if Ctrl-C or the like ends payoff. For one set at a time.
#pragma once

#include "base/vec.h"

// `paths` is borrowed until temp_files_forget().
void temp_files_watch(const struct string_vec *paths);
void temp_files_forget(void);
