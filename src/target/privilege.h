// An exec that happens under an unprivileged tracer is denied the file's set-user-ID, set-group-ID
// and capabilities, without a word. A thread can enter exec just as the tracer attaches.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// Adds the two ways to allow what is refused: a capability such as "PERFMON", or a sysctl's new
// value. Root is not told to become root.
MUST_CHECK struct error *privilege_advise(struct error *error, const char *capability,
                                          const char *setting);

// Whether the file that a process has just executed may confer privileges that it was denied.
bool privilege_is_at_stake(pid_t pid);

// For such a process, stopped before its first instruction: makes it execute the file once more,
// with the same arguments and environment, as soon as it is let go.
MUST_CHECK struct error *privilege_repeat_exec(pid_t pid);
