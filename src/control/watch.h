// What a recording watches, and all that can change its course: the end of a process, a signal,
// the timetable and `payoff ctl`. One descriptor stands for them all. For one thread's use.
#pragma once

#include "control/control.h"
#include "control/timetable.h"
#include "target/meter.h"
#include "target/own_signals.h"
#include "target/program.h"
#include "target/running.h"
#include "target/survivors.h"

enum watch_scope {
    WATCH_PROGRAM, // one that payoff starts
    WATCH_PROCESS, // one that was running already
    WATCH_SYSTEM,  // every CPU
};

// With a `pid` or the whole system, a program only says for how long.
struct watch_options {
    char *const *argv; // ends with NULL; NULL for no program
    pid_t pid;         // 0 for none
    bool is_system_wide;
    bool follows; // a program's descendants, until the last has ended
    struct timetable_options when;
    struct program_hook before_exec;
};

// When each was made.
MAP_TYPE(made_processes, pid_t, uint64_t);

// Others read the first group of fields, and only this module writes them.
struct watch {
    enum watch_scope scope;
    pid_t root;              // sampled with its descendants; 0 if every process is
    struct program *program; // may be NULL
    struct running *running; // may be NULL
    bool starts_at_once;     // collection is neither delayed nor paused at first
    struct pid_vec orphans;  // with `follows`: living descendants that payoff has adopted
    struct timetable timetable;
    uint64_t start_time;
    uint64_t end_time;      // 0 until it is over
    uint64_t give_way_time; // when other work is due, or TIMETABLE_NEVER
    int fd;                 // readable when watch_check() has work to do, or a traced thread stops

    struct timetable_options when;
    struct made_processes disowned;
    bool follows;
    bool hears_of_births;
    struct pid_set born;
    struct own_signals *signals; // if there is no program, or only its orphans are left
    struct meter meter;
    uint64_t next_look_time; // at a running process, or at the orphans
    int timer;
    int listeners[CONTROL_REQUEST_COUNT];
    int client; // of `payoff ctl`, waiting for its answer; or -1
    enum control_request request;
};

// A program is left held. `problem` gets what does not prevent recording, if anything.
MUST_CHECK struct error *watch_create(const struct watch_options *options, struct error **problem,
                                      struct watch **result);
void watch_destroy(struct watch *watch);

// Makes the watch's descriptor readable whenever this one is, until this one is closed.
void watch_add_source(struct watch *watch, int fd);

// Starts the timetable.
void watch_begin(struct watch *watch);

// Deals with what has happened, and never waits. Returns whether the sampler must give way: the
// recording is over, collection is to go on or off, a client awaits its answer, or other work is
// due.
bool watch_check(struct watch *watch);

// Whether collection should be on now.
bool watch_wants_collection(const struct watch *watch);

// Call it right after collection has gone on or off.
void watch_note_switch(struct watch *watch, bool is_on);

// Call it once collection is as wanted: answers the client, and sets the next alarm.
void watch_settle(struct watch *watch);

void watch_give_way_at(struct watch *watch, uint64_t time);

// Says that payoff has just forked this process from one that is watched, so it inherits events.
void watch_disown(struct watch *watch, pid_t pid);

// `fork_time` is for news of a fork, which may use such a process's id again; and else 0.
bool watch_has_disowned(struct watch *watch, pid_t pid, uint64_t fork_time);

// For a sampler that hears of every new process: it calls the first before the program starts.
void watch_expect_births(struct watch *watch);
void watch_note_birth(struct watch *watch, pid_t pid);

// Job control wants payoff stopped. watch_stop() does that; no thread may be held meanwhile.
bool watch_must_stop(const struct watch *watch);
void watch_stop(struct watch *watch);

// How often the user has asked payoff itself to end.
unsigned watch_end_requests(const struct watch *watch);

// The rest is for when the recording is over.

// Lets signals such as Ctrl-C act on payoff again. Call it once the profile is safe.
void watch_return_signals(struct watch *watch);

// Takes CPU time that was payoff's doing out of the usage.
void watch_discount(struct watch *watch, struct cpu_usage usage);

// A note on what the program left running, for the caller to free; or NULL.
char *watch_describe_survivors(struct watch *watch);

// Whether all of a program's run was collected, and nothing else.
bool watch_saw_whole_program(const struct watch *watch);

// The CPU time that the root and its descendants used during collection. Returns false if that is
// not known, and then gives as much of it as is.
bool watch_usage(const struct watch *watch, struct rusage *usage);
