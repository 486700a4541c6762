// A library whose one call passes through every kind of frame that an unwinder must handle.
// It takes no locks and allocates nothing, so that it can be stopped at any instruction.
#include <alloca.h>

#include "spin.h"

// Exported, so that calls go through the PLT and, the first time, through the loader.
KEEP int leaf(int x)
{
    return x + 1;
}

static inline __attribute__((always_inline)) int inlined(int x)
{
    return leaf(x) * 3;
}

KEEP int saves_registers(int x)
{
    __asm__ volatile("mov $1, %%ebx; mov $2, %%r12d; mov $3, %%r13d; mov $4, %%r14d" ::
                         : "rbx", "r12", "r13", "r14");
    return inlined(x) + x;
}

KEEP static int has_large_frame(int x)
{
    volatile char room[20000];
    room[x] = 1;
    return saves_registers(x) + room[x];
}

// With both an aligned and a variable part, gcc finds the caller's frame by an expression.
KEEP int realigns_stack(int x)
{
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char *variable = alloca((unsigned)x);
    aligned[0] = variable[0] = 1;
    return has_large_frame(x) + aligned[0];
}

KEEP int start(int x)
{
    return realigns_stack(x) + realigns_stack(x + 1);
}
