// Which code is the user's own: by default, all but system headers and language runtimes.
#pragma once

#include "base/vec.h"

// Whether the glob matches all of the path, or all that follows one of its slashes.
bool path_matches_end(const char *glob, const char *path);

// With any `globs`, a source file is the user's if one matches its path or an end of it.
bool is_user_source(const char *path, const struct string_vec *globs);

// Whether a module is the kernel, the loader, or the library of a language or of an allocator.
bool is_runtime_module(const char *path);
bool is_openmp_module(const char *path);

// Whether a function is a runtime's, by its name alone; for one that was linked in statically.
bool is_runtime_function(const char *name);
