// What gVisor, the kernel of some sandboxes and cloud containers, leaves out of /proc and waitid(),
// and other ways to find it.
#pragma once

#include <signal.h>

#include "target/procfs.h"

bool gvisor_is_kernel(void);

// Its stat files give 0 for every address and for the CPU. This puts in two addresses that likewise
// change at each exec, and -1 for the CPU.
void gvisor_complete_stat(pid_t tid, struct task_stat *stat);

// Its waitid() leaves out a ptrace stop's signal, and some releases report every stop as a death.
// This rewrites the answer as Linux gives it, except that job control's signal is always SIGSTOP.
void gvisor_mend_wait(siginfo_t *info);

// Its sockets do not tell their protocol. `path` is a descriptor's, in /proc.
bool gvisor_is_stream_socket(const char *path);
