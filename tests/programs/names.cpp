// Spends its time on one line of an inlined method, in a function template.
#include "spin.h"

namespace shapes
{

namespace
{

struct Counter {
    long left;

    __attribute__((always_inline)) void run_down()
    {
        __asm__ volatile("1: dec %0; jnz 1b" : "+r"(left)); // the hot line
    }
};

} // namespace

template <typename Number> __attribute__((noinline)) Number work(Number count, double seconds)
{
    while (thread_seconds() < seconds)
        Counter{ count }.run_down();
    return count;
}

} // namespace shapes

int main()
{
    return shapes::work(1000000L, 0.15) == 0;
}
