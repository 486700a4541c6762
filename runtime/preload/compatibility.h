// Which programs the library can be preloaded into without harm. payoff asks about the program that
// it starts, and the library about those that follow. So this is safe in the child of a vfork() and
// in a signal handler: it takes no lock and little stack.
#pragma once

// Why the executable or script at `path` must do without, in words that follow a colon; or NULL.
__attribute__((visibility("hidden"))) const char *preload_objection(const char *path,
                                                                    char *const *environment);
