// Files that are to be removed if Ctrl-C or the like ends payoff. For one set at a time.
#pragma once

#include "base/vec.h"

// Holds such signals back until temp_files_watch(), which must follow, while the first files are
// made.
void temp_files_expect(void);

// `paths` is borrowed until temp_files_forget().
void temp_files_watch(const struct string_vec *paths);
void temp_files_forget(void);
