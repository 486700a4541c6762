// What the parts of the supervisor share.
//
// A stopped thread is either somewhere in translated code, or "native": its registers are the
// program's own, and its cursor is parked. Signals are delivered, system calls supervised and
// threads let go only from there.
#pragma once

#include <signal.h>
#include <sys/user.h>

#include "simulate/banks.h"
#include "simulate/supervise/drainers.h"
#include "simulate/supervise/shared_memory.h"
#include "simulate/supervise/supervisor.h"
#include "simulate/translate/translator.h"
#include "target/trace_hazard.h"

enum run_request {
    RUN_REQUEST_RUN,
    RUN_REQUEST_HOLD,
    RUN_REQUEST_RELEASE,
};

// An address space, which the child of a vfork shares with its parent.
struct sim_space {
    uint32_t serial;
    pid_t pid;
    char name[TASK_NAME_SIZE];
    char *command;
    struct shared_memory memory;
    struct translator translator;
    bool must_be_unmapped; // once its last thread is let go
    enum run_request run_request;
    unsigned thread_count;
    uint32_t threads_made;
};

enum phase {
    PHASE_TRANSLATED,
    PHASE_UNBORN,       // its first stop is to come
    PHASE_LAUNCHING,    // payoff's child, before its exec
    PHASE_DELIVERING,   // it stops again once the kernel has dealt with a signal
    PHASE_CALLING,      // it stops on entering a system call
    PHASE_RETURNING,    // it stops on leaving that
    PHASE_TRANSFERRING, // it stops on entering and leaving the calls that complete a transfer
    PHASE_STEPPING,     // it tries one instruction that has no translation
    PHASE_HELD,
    PHASE_ENDING,
};

struct sim_thread {
    pid_t pid;
    pid_t tid;
    enum phase phase;
    struct sim_space *space; // NULL until it has a slot
    struct thread_slot slot;
    struct backlog *backlog;             // of the slot's trace
    struct user_regs_struct regs;        // at the current stop
    struct user_regs_struct regs_before; // the native call or step
    uint64_t own_gs_base;
    uint64_t first_region_rsp; // a process that is made inside the region begins there
    int job_stop;              // the signal by which job control has stopped it, or 0
    bool goes_last;            // of its process, to run natively
    bool is_unwanted;          // there was no slot for it
    bool is_excused;           // it takes one step without the alignment check that it asked for
    bool can_take_signal;      // the current stop is one at which a signal can be passed in

    VEC(siginfo_t) deferred; // until it is native
    bool is_masked;          // meanwhile, so that other signals wait in the kernel
    uint64_t own_mask;
    uint64_t last_timer_signal;
    uint64_t put_off_call; // the address of the last system call that a signal came before
    unsigned call_stalls;  // timer signals in a row that have kept it from making that call

    struct transfer *transfer; // while it completes one
    bool is_in_transfer_call;

    struct block_exit_map exits;
    struct sim_banks banks;
};

MAP_TYPE(sim_thread_map, pid_t, struct sim_thread *);

struct supervisor {
    struct supervisor_options options;
    struct sim_thread_map threads;
    struct drainers *drainers;
    struct trace_hazard_cache trace_hazards;
    pid_t child;
    const struct pid_vec *adopted;
    uint32_t spaces_made;
    bool is_releasing;
    bool some_go_last;
};

static inline struct guest_locals *thread_locals(const struct sim_thread *thread)
{
    return &thread->slot.guest->locals;
}

// supervisor.c

// Takes up what has changed among the adopted threads, which share `sibling`'s space.
MUST_CHECK struct error *sim_adopt_again(struct supervisor *supervisor,
                                         const struct sim_thread *sibling);

// space.c

struct sim_thread *sim_thread_create(struct supervisor *supervisor, pid_t pid, pid_t tid,
                                     enum phase phase);
void sim_thread_destroy(struct supervisor *supervisor, struct sim_thread *thread);
// Gives the thread a slot in `space`, or in a new one if that is NULL.
MUST_CHECK struct error *sim_thread_settle(struct supervisor *supervisor, struct sim_thread *thread,
                                           struct sim_space *space);
// Drains a thread whose cursor is parked, reads its results, and takes its slot away.
void sim_thread_retire(struct supervisor *supervisor, struct sim_thread *thread);
void sim_thread_reset_counts(struct sim_thread *thread);
void sim_thread_bank_counts(struct sim_thread *thread);
void sim_space_discard(struct supervisor *supervisor, struct sim_space *space, uint64_t key);
void sim_space_set_run_request(struct supervisor *supervisor, struct sim_space *space,
                               enum run_request run_request);

// position.c

enum position {
    POSITION_ELSEWHERE,
    POSITION_TRAPPED,
    POSITION_DISPATCHING,
    POSITION_BEFORE_CALL,
    POSITION_AFTER_CALL,
    POSITION_FAULT_POINT,
};

enum position sim_position(const struct sim_thread *thread);
// Turns thread->regs into the program's own, from any position but elsewhere.
void sim_make_native(struct sim_thread *thread, enum position position);
// Turns them back, into those of translated code.
void sim_make_translated(struct sim_thread *thread);
// For a thread that is ending, wherever it is.
void sim_park_cursor(struct sim_thread *thread);
// A thread can be made to stop before its next system call, and also at its next superblock.
void sim_set_attention(struct sim_thread *thread, bool before_call, bool at_once);

// steer.c

// Moves a native thread on: into a signal's handler, into translated code, or as its space wishes.
void sim_proceed(struct supervisor *supervisor, struct sim_thread *thread);
// Resumes a thread as its phase calls for, with no change to its registers.
void sim_continue(struct sim_thread *thread, int signal);
// Resumes a thread with its native registers.
void sim_run_natively(struct sim_thread *thread, enum phase phase);
// Tells the client, and lets a native thread go on natively, along with the rest of its space.
void sim_give_up(struct supervisor *supervisor, struct sim_thread *thread, struct error *error);
// Lets go of the threads that were waiting for the rest of their process to be let go first.
void sim_release_last(struct supervisor *supervisor);
void sim_handle_trap(struct supervisor *supervisor, struct sim_thread *thread);
// The instruction that was tried natively has run, or has been found invalid.
void sim_end_step(struct supervisor *supervisor, struct sim_thread *thread, bool has_run);

// signals.c

void sim_handle_signal(struct supervisor *supervisor, struct sim_thread *thread, int signal);
void sim_deliver_deferred(struct sim_thread *thread);

// At the stop after an excused step. Returns whether the stop was only that step's.
bool sim_end_excuse(struct sim_thread *thread, int signal);
void sim_mask_signals(struct sim_thread *thread);

// calls.c

void sim_mark_supervised_calls(const struct supervisor *supervisor, struct guest_code *code);
// For a native thread that stands at a system call, is entering it, and has just made it.
void sim_begin_call(struct supervisor *supervisor, struct sim_thread *thread);
void sim_enter_call(struct sim_thread *thread);
void sim_end_call(struct supervisor *supervisor, struct sim_thread *thread);

// transfers.c

// For a native thread that a signal stopped as it left a call. Returns whether it was resumed.
bool sim_begin_transfer(struct sim_thread *thread, int signal);
void sim_advance_transfer(struct supervisor *supervisor, struct sim_thread *thread);
// Leaves it native, just after the program's call.
void sim_end_transfer(struct sim_thread *thread);

// markers.c

// For a native thread that stands at the call by which the marker library tells of a change.
void sim_change_mark(struct supervisor *supervisor, struct sim_thread *thread);

// family.c

void sim_handle_birth(struct supervisor *supervisor, struct sim_thread *parent);
void sim_handle_exec(struct supervisor *supervisor, pid_t pid);
// For a native thread that has no space yet.
void sim_start_process(struct supervisor *supervisor, struct sim_thread *thread);
