// The processes that `payoff try` starts: builds, compilers and runs. Each has a session of its
// own, and its file calls are intercepted. None of them, nor any descendant, outlives its wait.
#pragma once

#include "base/error.h"
#include "try/intercept.h"

#define NO_DEADLINE UINT64_MAX

// Holds the signals that would end payoff, so that it can clean up. One at a time.
struct launcher;

struct launch {
    const char *path; // NULL to look argv[0] up in the PATH of `env`
    const struct string_vec *argv;
    const struct string_vec *env;
    const char *folder;
    const char *input;  // NULL for none
    const char *output; // appended to
    const char *errors; // likewise; NULL for the same as `output`
    enum intercept_level level;
    intercept_handler *handler;
    void *context;
    bool ends_gently; // it gets SIGTERM and a moment first, as make needs to remove half a target
};

enum ending {
    ENDED_BY_ITSELF,
    ENDED_BY_DEADLINE,
    ENDED_BY_USER,
};

struct outcome {
    enum ending ending;
    int status; // as a shell gives it: 128 + N for signal N
    double seconds;
    double cpu_seconds;
    // Without its waits for a CPU and for payoff; NAN if other threads may have worked meanwhile.
    double own_seconds;
    double overhead;    // the most that intercepting has added to that, or else to `seconds`
    bool was_suspended; // payoff was stopped meanwhile, so `seconds` means nothing
    void *context;      // of its launch
};

MUST_CHECK struct error *launcher_create(struct launcher **result);
void launcher_destroy(struct launcher *launcher);

// Whether the user has asked payoff to end, as by Ctrl-C.
bool launcher_is_interrupted(struct launcher *launcher);

// A program that cannot be run says why in its errors, and ends with 126 or 127.
MUST_CHECK struct error *launcher_start(struct launcher *launcher, const struct launch *launch);

size_t launcher_count(const struct launcher *launcher);

// Waits for one of the processes to end, or ends one. There must be one.
struct outcome launcher_wait(struct launcher *launcher, uint64_t deadline);

// Starts a process and waits for it. There must be no other.
MUST_CHECK struct error *launcher_run(struct launcher *launcher, const struct launch *launch,
                                      uint64_t deadline, struct outcome *outcome);

// "ended with status 2" or "was killed by SIGSEGV". The caller frees it.
char *outcome_describe(const struct outcome *outcome);
