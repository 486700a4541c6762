// A stop ends a long transfer early, as a signal would: a blocking write to a pipe, a socket or a
// terminal, a read from /dev/zero or /dev/urandom, getrandom(), a receive with MSG_WAITALL.
// Programs that handle no signals count on the whole. So the thread is made to repeat the same
// call for the remainder, and then sees one call that gave the total.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "base/macros.h"

struct transfer;

// The transfer that a stopped thread has just left unfinished, or NULL if it has not.
struct transfer *transfer_create(pid_t tid, const struct user_regs_struct *regs);
void transfer_destroy(struct transfer *transfer);

// Has the thread complete it alone if it is let go after transfer_prepare(): see resume_stub.h.
// Returns whether that is possible.
bool transfer_use_stub(struct transfer *transfer);

// The registers as the original call left them, with the total so far as the result.
const struct user_regs_struct *transfer_regs(const struct transfer *transfer);

// Whether the program ignores this signal, which would then not have ended the transfer.
bool transfer_outlasts(const struct transfer *transfer, int signal);

// Sets the thread up to move the next part once it is resumed.
bool transfer_prepare(struct transfer *transfer);

// Counts the result of that call. Returns whether there is more to do, which there is not once
// the call has failed or fallen short of its own accord. `is_interrupted` says that the tracer
// ended it.
bool transfer_advance(struct transfer *transfer, long result, bool is_interrupted);

// Puts the thread back as it left the original call, with the total so far as the result.
// Gives those registers.
const struct user_regs_struct *transfer_finish(struct transfer *transfer);
