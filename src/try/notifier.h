// Stands in for seccomp's user notification where the kernel has none, as on RHEL 8. A process
// traces the program and its descendants, and reports each call that SECCOMP_RET_TRACE picks on a
// socket. That costs more for each call and signal, and leaves no room for another tracer.
#pragma once

#include <linux/seccomp.h>

#include "base/macros.h"

// In the data of a filter's answer: the call is not of the x86-64 table.
#define NOTIFIER_FOREIGN_CALL 1

// For a child of payoff's, before its filter. Gives the socket, or -1 with errno set. The process
// is in the caller's group, and if it dies, so do all that it traces.
int notifier_start(void);

// Takes a report if there is one. The call waits for the answer: 0, or an errno to fail with.
bool notifier_receive(int socket, struct seccomp_notif *notice);
void notifier_answer(int socket, int errnum);
