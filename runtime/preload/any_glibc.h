// Lets one build of the library work with every glibc from 2.28 on. The library is linked without
// one, so it names no symbol versions, and it brings in neither libdl nor libpthread: the mere
// presence of the second would make a C++ program's reference counts atomic.
#pragma once

#include <pthread.h>
#include <time.h>

// One plain reference would make it needed, so CMake includes this header in confinement.c too.
#pragma weak pthread_getcpuclockid

// What dlsym(RTLD_NEXT, name) gives. The name must exist.
void *glibc_find_next(const char *name);

// Likewise for dlvsym().
void *glibc_find_version(const char *name, const char *version);

// CLOCK_MONOTONIC, even before the C library has started.
void glibc_read_clock(struct timespec *now);

// The process's id, with no system call. Only for a child that fork() has just made.
int glibc_forked_pid(void);

// Call it once at start-up, before any unwinding.
void glibc_prepare_unwinding(void);
