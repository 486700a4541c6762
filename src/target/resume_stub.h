// Lets a thread complete a transfer by itself, should its tracer die. The call for the remainder is
// made from a few instructions in the unused end of the vDSO, which go on to add up the total, put
// the registers back and return to the program. They make no other call. While the tracer lives, it
// stops the thread after each call and none of that runs.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include "target/procfs.h"

// What the instructions find at the stack pointer.
struct resume_frame {
    struct iovec part; // what the call is to move
    struct msghdr message;
    uint64_t call;
    uint64_t next_part; // the address of the program's next iovec
    uint64_t parts_left;
    uint64_t stack; // the thread's own stack pointer
    uint64_t total; // before this call
    uint64_t rdi, rsi, rdx, r10, flags, rip;
};

// Gives the address of the instructions in a stopped thread's process, or 0 if there is no room.
uint64_t resume_stub_install(pid_t tid);

// For a thread that is blocked in them, gives the place of the program's own call instead.
void resume_stub_find_call(pid_t tid, struct task_syscall *call);
