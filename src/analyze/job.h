// Reading the files of an MPI job, in which one bad rank must not spoil the rest.
#pragma once

#include "run/run.h"

// Drops from `paths` the ranks that job_load() would leave out, with the same notes.
void job_sift(struct string_vec *paths, struct strset *notes);

// As run_load(). But if the files are ranks, those that cannot be read are left out, and `notes`
// names them, and any ranks that have no file.
MUST_CHECK struct error *job_load(const struct string_vec *paths, struct strset *notes,
                                  struct run **result);

// The same, but a long run that is read alone may come folded: see run/fold.h.
MUST_CHECK struct error *job_load_folded(const struct string_vec *paths, struct strset *notes,
                                         struct run **result);
