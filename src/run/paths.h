// Where run files go, and how they are found.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

// Ends the name of a file that is not yet a run.
#define RUN_DRAFT_SUFFIX ".partial"

// A place for a new run file, reserved before the program starts.
struct run_path {
    char *path;
    bool is_placeholder; // an empty run was made there, which giving up the claim removes
};

// Claims `wanted`, or with NULL the next free PROGRAM.N.payoff. Fails if a run file could not be
// written there, or would replace something that is not one. Destroys nothing.
MUST_CHECK struct error *run_path_claim(const char *wanted, const char *program,
                                        struct run_path *claim);

// The next free PROGRAM.N.payoff in a folder, whose name ends in a slash. The caller frees it.
char *run_path_next(const char *folder, const char *program);

// Whether any commit has reached the file.
bool run_path_has_results(const struct run_path *claim);

// Frees the claim, and removes its placeholder if nothing was written there.
void run_path_release(struct run_path *claim);

// Appends the run files in a folder, oldest first. The strings live in `arena`.
MUST_CHECK struct error *run_paths_in_folder(const char *folder, struct arena *arena,
                                             struct string_vec *paths);

// Whether an argument is, or by its name is meant to be, a run file or a folder that holds some.
bool run_path_names_runs(const char *argument);

// Appends the files that RUN arguments name: each is a file or a folder of them, and with no
// arguments it is the newest in the current folder. No file is listed twice.
MUST_CHECK struct error *run_paths_expand(const struct string_vec *arguments, struct arena *arena,
                                          struct string_vec *paths);
