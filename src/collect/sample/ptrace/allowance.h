// How much of a thread's time may be charged to its system calls.
//
// A request to stop takes some microseconds to reach a thread in user code, and a call that it
// makes meanwhile stops it first. So stops gather at frequent calls, however brief those are. The
// kernel's own clock says how long the thread really spent there.
#pragma once

#include <stdint.h>

// In nanoseconds. Zeroed, it is ready to use.
struct allowance {
    uint64_t system_time; // the thread's clock, when last seen
    int64_t in_kernel;    // what is left
    int64_t crossing;     // likewise, for entering and leaving, which the clock gives to user code
};

// `uncharged` is the thread's CPU time that no sample stands for yet.
void allowance_update(struct allowance *allowance, uint64_t system_time, uint64_t uncharged);

// Each gives all that is wanted, or else one ration, so that more stops get a part; or else 0.
uint64_t allowance_take_kernel(struct allowance *allowance, uint64_t wanted, uint64_t ration);
uint64_t allowance_take_crossing(struct allowance *allowance, uint64_t wanted, uint64_t ration);
