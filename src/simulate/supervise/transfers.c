// A signal that the program ignores still stops a traced thread, and so cuts a long transfer short.
// The thread makes the calls for the remainder natively, and they are not counted.
#include "simulate/supervise/internal.h"
#include "target/tracee.h"
#include "target/transfer.h"

bool sim_begin_transfer(struct sim_thread *thread, int signal)
{
    thread->transfer = thread->deferred.count ? NULL : transfer_create(thread->tid, &thread->regs);
    if (!thread->transfer)
        return false;
    if (!transfer_outlasts(thread->transfer, signal) || !transfer_prepare(thread->transfer)) {
        transfer_destroy(take(&thread->transfer));
        return false;
    }
    thread->phase = PHASE_TRANSFERRING;
    thread->is_in_transfer_call = false;
    sim_continue(thread, 0);
    return true;
}

void sim_end_transfer(struct sim_thread *thread)
{
    thread->regs = *transfer_finish(thread->transfer);
    transfer_destroy(take(&thread->transfer));
}

void sim_advance_transfer(struct supervisor *supervisor, struct sim_thread *thread)
{
    thread->is_in_transfer_call = !thread->is_in_transfer_call;
    if (thread->is_in_transfer_call ||
        (transfer_advance(thread->transfer, (long)thread->regs.rax, false) &&
         thread->space->run_request == RUN_REQUEST_RUN && transfer_prepare(thread->transfer))) {
        sim_continue(thread, 0);
        return;
    }
    sim_end_transfer(thread);
    sim_proceed(supervisor, thread);
}
