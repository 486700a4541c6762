// A fork of a snapshot in which an experiment runs: all the original's threads, as they stood, cut
// off from the world. It can use memory, futexes and clocks, start threads, and read files. What it
// writes goes nowhere, or to files in memory of its own. A call that would change something outside
// is faked where the program can go on without it, and any other parks the thread that makes it.
// Nothing that it does reaches the snapshot, so each trial starts from the same moment.
//
// Threads that were running are pinned to distinct CPUs where there are enough, and while a trial
// runs, the calling thread keeps off those CPUs if there is another. A trial dies with payoff.
//
// One trial at a time. All calls come from the thread that took the snapshot.
#pragma once

#include "snapshot/snapshot.h"
#include "target/inject.h"

struct trial;

enum trial_state {
    TRIAL_RUNNING, // or stopped, and able to go on
    TRIAL_ENDED,   // it exited, or no thread that was at work can go on
    TRIAL_CRASHED,
};

struct trial_outcome {
    enum trial_state state;
    long call;        // TRIAL_ENDED: the system call that was not allowed, or -1 for an exit
    int signal;       // TRIAL_CRASHED
    uint64_t ip;      // of the thread that ended or crashed
    uint64_t address; // TRIAL_CRASHED: at fault
    const char *changed_file; // that it needed and is lost, or NULL
};

// Memory that both payoff and a trial can read and write, and the trial can execute.
struct trial_area {
    uint8_t *bytes;   // in payoff; zeros at first, and valid until trial_destroy()
    uint64_t address; // in the trial
    size_t size;
};

// It starts stopped.
MUST_CHECK struct error *trial_create(const struct snapshot *snapshot, struct trial **result);
void trial_destroy(struct trial *trial);
DEFINE_AUTO_PTR(struct trial, trial_destroy)

pid_t trial_pid(const struct trial *trial);

// First those of the snapshot, in its order. A thread that the program starts takes the place of
// one that has exited, or is appended. While it is stopped, target/tracee.h works on them.
const struct pid_vec *trial_tids(const struct trial *trial);

// The id by which the program knows the thread at that position. It is the same in all siblings.
pid_t trial_original_tid(const struct trial *trial, size_t thread);

// Is given the position and the first registers of each thread that the program starts, which it
// may change. If it returns false, the thread that asked is parked.
struct trial_thread_hook {
    bool (*call)(void *context, size_t thread, struct user_regs_struct *regs);
    void *context;
};

void trial_hook_threads(struct trial *trial, struct trial_thread_hook hook);

// The path of a program or library that has been overwritten since the snapshot, or NULL. The
// trial runs the old code if the snapshot has it, but as anonymous memory.
const char *trial_changed_code(const struct trial *trial);

// Any of its memory, code too, whether it is stopped or not. All or nothing.
bool trial_read(const struct trial *trial, uint64_t address, void *buffer, size_t size);
bool trial_write(const struct trial *trial, uint64_t address, const void *bytes, size_t size);

// While it is stopped.

// Makes a system call in it, with none of the limits above: mmap, madvise, mprotect or munmap.
// Gives the result, or -1 with errno set.
long trial_call(struct trial *trial, long number, const uint64_t arguments[6]);

#define TRIAL_CALL(trial, number, ...) trial_call(trial, number, (const uint64_t[6]){ __VA_ARGS__ })

// All of the area is within 1 GiB of `near`, unless that is 0. Its pages are present.
MUST_CHECK struct error *trial_share(struct trial *trial, size_t size, uint64_t near,
                                     struct trial_area *area);

// The same, but each page is made when it is first used.
MUST_CHECK struct error *trial_share_lazily(struct trial *trial, size_t size, uint64_t near,
                                            struct trial_area *area);

// Takes the page faults that the trial would otherwise take as it runs: gives it its own copy of
// the original's resident, writable pages, maps the rest, and rebuilds huge pages where the
// original had them. `ranges` is NULL for all its memory. Returns false if the deadline came first.
bool trial_touch(struct trial *trial, const struct range_vec *ranges, uint64_t deadline);

// Appends the ranges that it has written in so far. They are all that a sibling which goes no
// further needs to have touched.
void trial_list_written(const struct trial *trial, struct range_vec *ranges);

// Asks for huge pages in the ranges, or in all its anonymous memory. Gives how many bytes of huge
// pages it has gained.
uint64_t trial_make_huge(struct trial *trial, const struct range_vec *ranges, uint64_t deadline);

// Runs it until a thread comes to an instruction, and leaves it stopped. False if none did in time.
bool trial_run_to(struct trial *trial, uint64_t address, uint64_t deadline);

// Lets each thread have any CPU.
void trial_unpin(struct trial *trial);

// For a caller that runs the threads itself, and stops them before each system call.
enum trial_call_fate {
    TRIAL_CALL_BLOCKS,  // for good, or until a call wakes it
    TRIAL_CALL_IS_SAFE, // and returns soon
    TRIAL_CALL_IS_DONE, // its result is now in RAX
    TRIAL_CALL_WAKES,   // the same, and calls that blocked are worth trying again
    TRIAL_CALL_EXITS,   // it blocks, and the others that did are worth trying again
};

// RAX has the call's number.
enum trial_call_fate trial_stand_in(struct trial *trial, struct user_regs_struct *regs);

// The same for a caller that follows the threads, and stops each on its entry to a call. clone()
// wakes, and leaves the new thread stopped, with its parent's %gs and CPUs.
enum trial_call_fate trial_stand_in_for_thread(struct trial *trial, size_t thread,
                                               struct user_regs_struct *regs);

void trial_resume(struct trial *trial);

// While it runs.

// Serves its system calls until `deadline`, to within some microseconds, or until it can no longer
// run. An outcome other than TRIAL_RUNNING is final.
struct trial_outcome trial_wait(struct trial *trial, uint64_t deadline);

// Returns once every thread is stopped, outside any system call. Does nothing if they are.
struct trial_outcome trial_stop(struct trial *trial);

// "it exited", "it came to the system call ioctl", "it crashed with SIGSEGV". The caller frees it.
char *trial_outcome_text(struct trial_outcome outcome);
