// Keeps what a process writes inside its shadow, and notes what it wrote and read.
//
// It may also write elsewhere in scratch, to devices and pipes, and to temporary files that it made
// itself. Anything else is refused. This guards against accidents, not against a hostile program.
#pragma once

#include "base/strset.h"
#include "try/intercept.h"
#include "try/shadow.h"

struct guard {
    struct shadow *shadow;
    const char *area;          // the folder whose shadow may change: the root, or "/"
    const char *open_folder;   // outside scratch, and may change all the same; or NULL
    struct strset written;     // in the shadow, by the paths of their originals
    struct strset temporaries; // made in a shared folder such as /tmp
    struct strset read;        // files that were opened or run, by their real paths
    struct strset cleared;     // paths, as given, that may be written until a name changes
    struct error *trespass;    // the first write that was refused
};

// Removes the temporary files.
void guard_deinit(struct guard *guard);

// An intercept_handler, for a struct guard.
int guard_judge(void *context, const struct file_call *call);
