#include "record/time_slice.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

// The kernel's struct sched_attr, which older C libraries do not declare.
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice, deadline, period;
};

void time_slice_ask_for(uint64_t slice)
{
    struct scheduling own;
    if (syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) != 0 || own.policy != SCHED_OTHER)
        return;
    own.slice = slice;
    syscall(SYS_sched_setattr, 0, &own, 0);
}
