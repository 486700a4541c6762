// Foresees whether the process may confine itself with seccomp. Once it has, there is no safe way
// to find out, since asking is a system call. So this looks at start-up for the places in the
// loaded code that would do it: calls of prctl() and syscall(), and syscall instructions.
//
// It is part of both the preloaded library and the marker library.
#pragma once

#include <stddef.h>

enum confinement {
    CONFINEMENT_NONE,
    CONFINEMENT_CALLS, // any system call may be fatal
    CONFINEMENT_CLOCK, // so may reading the clock: strict mode turns off the time-stamp counter
};

// Skips files with more than `most_code` bytes of code, since reading it makes it resident.
__attribute__((visibility("hidden"))) enum confinement payoff_foresee_confinement(size_t most_code);

// The calling thread's id, with no system call.
__attribute__((visibility("hidden"))) int payoff_thread_id(void);
