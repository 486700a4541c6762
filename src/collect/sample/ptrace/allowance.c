#include "collect/sample/ptrace/allowance.h"

#include "base/clock.h"
#include "base/macros.h"

// The clock moves in ticks of 10 ms and is itself sampled, so fair stops may be somewhat ahead of
// it.
#define OVERDRAFT ((int64_t)(20 * NS_PER_MS))
#define KERNEL_PERCENT 110

// For the briefest calls, the user time around them is about this much of the kernel's.
#define CROSSING_PERCENT 125

// What one phase leaves unused must not be spent in the next.
#define MOST_SAVED (100 * NS_PER_MS)

void allowance_update(struct allowance *allowance, uint64_t system_time, uint64_t uncharged)
{
    int64_t earned = (int64_t)(system_time - MIN(allowance->system_time, system_time));
    int64_t most = (int64_t)(uncharged + MOST_SAVED);
    allowance->system_time = system_time;
    allowance->in_kernel = MIN(allowance->in_kernel + earned * KERNEL_PERCENT / 100, most);
    allowance->crossing = MIN(allowance->crossing + earned * CROSSING_PERCENT / 100, most);
}

static uint64_t take_from(int64_t *balance, int64_t available, uint64_t wanted, uint64_t ration)
{
    int64_t taken = (int64_t)(available >= (int64_t)wanted ? wanted : MIN(ration, wanted));
    if (taken > available)
        return 0;
    *balance -= taken;
    return (uint64_t)taken;
}

uint64_t allowance_take_kernel(struct allowance *allowance, uint64_t wanted, uint64_t ration)
{
    return take_from(&allowance->in_kernel, allowance->in_kernel + OVERDRAFT, wanted, ration);
}

uint64_t allowance_take_crossing(struct allowance *allowance, uint64_t wanted, uint64_t ration)
{
    return take_from(&allowance->crossing, allowance->crossing, wanted, ration);
}
