// New threads, new processes and new programs. A thread joins its maker's space, and so does the
// child of a vfork. Any other process starts afresh, with no translations and with cold caches.
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>

#include "simulate/supervise/internal.h"
#include "target/memory.h"
#include "target/privilege.h"
#include "target/tracee.h"
#include "target/wait.h"

static uint64_t clone_flags(const struct sim_thread *parent)
{
    const struct user_regs_struct *call = &parent->regs_before;
    uint64_t flags = 0;
    if (call->rax == SYS_clone3)
        memory_read(parent->tid, call->rdi, &flags, sizeof flags);
    else if (call->rax == SYS_clone)
        flags = call->rdi;
    else if (call->rax == SYS_vfork)
        flags = CLONE_VM;
    return flags;
}

void sim_handle_birth(struct supervisor *supervisor, struct sim_thread *parent)
{
    unsigned long tid;
    if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &tid) < 0)
        return;
    uint64_t flags = clone_flags(parent);
    pid_t pid = flags & CLONE_THREAD ? parent->pid : (pid_t)tid;
    struct sim_thread *child = sim_thread_create(supervisor, pid, (pid_t)tid, PHASE_UNBORN);
    child->own_gs_base = parent->own_gs_base;
    if (!(flags & CLONE_THREAD))
        child->first_region_rsp =
            parent->banks.is_chosen ? parent->banks.outer_rsp : thread_locals(parent)->region_rsp;
    backlog_catch_up(parent->backlog); // so that the last level meets the two in their order
    struct error *error =
        flags & CLONE_VM ? sim_thread_settle(supervisor, child, parent->space) : NULL;
    if (error) {
        const struct sim_client *client = &supervisor->options.client;
        client->trouble(client->context, error_wrap(error, "thread %lu is not simulated", tid));
        child->is_unwanted = true;
    }
    sim_continue(parent, 0);
}

static void destroy_if_known(struct supervisor *supervisor, pid_t tid)
{
    struct sim_thread **thread = sim_thread_map_find(&supervisor->threads, tid);
    if (thread)
        sim_thread_destroy(supervisor, *thread);
}

// Whichever thread made the call now has the process's id, and the others are gone.
void sim_handle_exec(struct supervisor *supervisor, pid_t pid)
{
    // The kernel takes no orders for a thread with a new id until this stop is used up.
    wait_consume(pid);
    unsigned long former_tid = (unsigned long)pid;
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid);
    destroy_if_known(supervisor, (pid_t)former_tid);
    destroy_if_known(supervisor, pid);

    struct sim_thread *thread = sim_thread_create(supervisor, pid, pid, PHASE_RETURNING);
    if (!privilege_is_at_stake(pid)) {
        sim_continue(thread, 0);
        return;
    }
    struct error *error = privilege_repeat_exec(pid);
    if (!error)
        error = error_new("it is setuid or has capabilities, which tracing would take away");
    tracee_get_regs(pid, &thread->regs);
    sim_give_up(supervisor, thread, error);
}

static struct error *admit(struct supervisor *supervisor, struct sim_thread *thread)
{
    struct trace_hazard trace_hazard = trace_hazard_of(&supervisor->trace_hazards, thread->tid);
    if (trace_hazard.reason)
        return error_new("%s", trace_hazard.reason);
    if (trace_hazard.claims_addresses)
        return error_new("its sanitizer leaves no addresses for the simulator. Build it without "
                         "-fsanitize=thread or -fsanitize=memory");
    return sim_thread_settle(supervisor, thread, NULL);
}

void sim_start_process(struct supervisor *supervisor, struct sim_thread *thread)
{
    struct error *error = NULL;
    if (!supervisor->is_releasing && !thread->is_unwanted)
        error = admit(supervisor, thread);
    if (error && error->errnum == ESRCH)
        error_destroy(error); // it was killed, and there is more to hear of that
    else if (error)
        sim_give_up(supervisor, thread, error);
    else
        sim_proceed(supervisor, thread);
}
