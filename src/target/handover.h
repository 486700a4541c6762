// Leaves the descriptors that payoff inherited to the program alone, so that when it closes one, a
// reader gets end of file, a writer gets EPIPE, and a lock is released.
//
// Two kinds must stay open for as long as the program or a descendant has them open. One is a pipe
// or socket on standard error, which payoff has yet to write to. The other is a file on which
// payoff was started holding a POSIX lock, since no child inherits those. A thread watches these.
#pragma once

#include <sys/types.h>

struct handover;

// Call it once the program is forked. No program that is started later inherits anything.
struct handover *handover_create(pid_t program);

// Call it when the program has ended. A pipe on standard error that was let go is opened again.
void handover_destroy(struct handover *handover);
