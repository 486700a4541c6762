// The program that payoff starts. It is forked and held before its exec, so that a collector can
// get ready, then released. It inherits exactly what payoff did, and from program_create() until
// it has ended, payoff stands in for it: see target/relay.h.
//
// One program at a time. All calls come from one thread, and other threads block every signal.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

// Runs in the forked child, once it has all that the program inherits. `call` may be NULL.
struct program_hook {
    void (*call)(void *context);
    void *context;
};

// Others read the fields, and only this module writes them.
struct program {
    pid_t pid;
    char *path;          // the file to run, as found on PATH
    char *const *argv;   // borrowed
    uint64_t start_time; // when it was released, or 0 while it is held
    bool is_stopped;     // by job control, and payoff has yet to stop with it

    // The rest holds once it has ended. It stays a zombie until program_destroy(), so its pid is
    // not used again, and /proc still gives its times.
    bool has_ended;
    uint64_t end_time;
    int exit_status;     // as a shell gives it: 128 + N for signal N
    int fatal_signal;    // 0 if it exited
    struct rusage usage; // its own, and that of the descendants that were waited for

    int gate; // the socket on which it is held
    struct relay *relay;
    struct handover *handover; // may be NULL
    struct program_hook before_exec;
};

// Finds argv[0] as a shell would, forks, and holds the child. `argv` ends with NULL.
// A held program never runs if payoff dies.
MUST_CHECK struct error *program_create(char *const *argv, struct program_hook before_exec,
                                        struct program **result);

// Abandons a held program, or reaps one that has ended. One that is running is left to run.
void program_destroy(struct program *program);
DEFINE_AUTO_PTR(struct program, program_destroy)

// Leaves the descriptors that payoff inherited to this program: see target/handover.h. Call it
// before the release, if no other program is to be started after this one.
void program_hand_over(struct program *program);

// Lets the program run, and returns once its exec is past the point of no return.
// After an error it has ended.
MUST_CHECK struct error *program_release(struct program *program);

// The same for a program that is traced: `attend` is called whenever it may have stopped.
MUST_CHECK struct error *program_release_traced(struct program *program,
                                                void (*attend)(void *context), void *context);

// Stops payoff along with a traced program, whose stop by job control only its tracer sees.
void program_share_stop(struct program *program, int stop_signal);

// The exit status for an error from program_create() or program_release(): 125, 126 or 127.
int program_failure_status(const struct error *error);

// Readable when program_poll() has work to do, when a traced thread stops, and for good once the
// program is known to have ended.
int program_fd(const struct program *program);

// Passes on the signals that were meant for the program, and says whether it has ended.
// Call it whenever program_fd() is readable. It does not wait, but if job control has stopped the
// program, payoff stops in here until the program goes on.
bool program_poll(struct program *program);

// The same, but payoff never stops: for a caller that is holding some thread just now.
bool program_check(struct program *program);

// Calls program_poll() until the program has ended. Nothing may be tracing it.
void program_wait(struct program *program);

// Whether SIGINT killed the last program that ended. A shell ends its loop or script only if
// payoff dies of that too.
bool program_was_interrupted(void);

// Whether a folder in $PATH holds a file of this name.
bool program_is_on_path(const char *name);
