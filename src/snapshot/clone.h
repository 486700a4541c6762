// A process or thread that payoff makes by injecting clone(). It is traced from birth, has every
// signal blocked, has run no instruction, and dies with payoff.
#pragma once

#include "target/inject.h"

// `flags` are clone()'s. `child` is ready for INJECT(), and needs no injector_deinit().
MUST_CHECK struct error *clone_create(struct injector *parent, uint64_t flags,
                                      struct injector *child);

// The same for one that `parent` has been made to clone, with CLONE_PTRACE.
MUST_CHECK struct error *clone_adopt(pid_t tid, const struct injector *parent,
                                     struct injector *child);

// Kills and reaps a process of one thread. Does nothing if `child` is not ready.
void clone_kill(struct injector *child);

// Has the parent reap one that has ended.
void clone_reap(struct injector *parent, pid_t pid);

// All or nothing. It writes even to code.
bool clone_write(pid_t pid, uint64_t address, const void *bytes, size_t size);
