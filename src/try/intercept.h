// Sees the system calls that name files, before they take effect, by seccomp's user notification.
// That needs no privilege, namespace or ptrace, holds for all descendants and for static programs,
// and slows only the calls that it picks. If payoff dies, those calls fail. Before Linux 5.5,
// notifier.h stands in for it.
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/vec.h"

enum intercept_level {
    INTERCEPT_WRITES,
    INTERCEPT_ALL, // reads and execs too
};

enum file_action {
    FILE_READ,
    FILE_EXEC,
    FILE_WRITE,  // changes or creates what the path leads to
    FILE_CREATE, // makes a folder, a link or a node
    FILE_ENTRY,  // changes or removes the name itself, and follows no last link
    FILE_RENAME, // moves or links `path` to `new_path`
    FILE_OPAQUE, // may write, but payoff cannot tell where
};

// Paths are absolute, and are not tidied: they may hold links and "..".
struct file_call {
    pid_t tid;
    enum file_action action;
    bool is_open;
    const char *path;
    const char *new_path;
    uint64_t argv; // of an exec, in the caller's memory; see intercept_read_strings()
    uint64_t envp;
};

// Gives 0 to let the call go on, or the errno with which it is to fail.
typedef int intercept_handler(void *context, const struct file_call *call);

// For a child before its exec. Gives the listener, or -1 with errno set.
int intercept_install(enum intercept_level level);

// Answers one call. The listener must be readable.
void intercept_serve(int listener, intercept_handler *handler, void *context);

// Appends the strings of an array such as argv, in a thread whose call is being answered.
bool intercept_read_strings(pid_t tid, uint64_t address, struct arena *arena,
                            struct string_vec *strings);
