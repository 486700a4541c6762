// Spends its time on one line, two inlined calls deep, in a function that gcc clones.
#include "spin.h"

#define INLINE static inline __attribute__((always_inline))

// The counter is written in assembly, so that no compiler can spread the time over other lines.
INLINE void inner(long count)
{
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(count)); // the hot line
}

INLINE void outer(long count)
{
    inner(count);
}

__attribute__((noinline)) static void work(double seconds, int unused)
{
    (void)unused;
    while (thread_seconds() < seconds)
        outer(1000000);
}

// The linker can discard this. Its lines are then left at address 0, and reach over live code.
void never_called(void)
{
#define TEN(code) code code code code code code code code code code
    TEN(TEN(__asm__ volatile(".fill 64, 1, 0x90"); inner(1);))
}

int main(int count, char **arguments)
{
    (void)arguments;
    work(0.15, count);
    return 0;
}
