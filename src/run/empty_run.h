// The run file that every run begins as: all the tables, and a recording that was cut off before
// anything was collected. It appears whole or not at all, so no kill leaves a file that will not
// open. For use inside run/ alone.
#pragma once

#include "base/error.h"

// Fails with EEXIST in `errnum` if anything is at `path`.
MUST_CHECK struct error *empty_run_create(const char *path);

// A failure leaves what was at `path` as it was.
MUST_CHECK struct error *empty_run_replace(const char *path);

// Whether nothing has been committed to the file since.
bool empty_run_is_at(const char *path);
