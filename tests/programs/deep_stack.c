// Spins under FRAMES calls of descend(), each with BYTES of its own on the stack.
// Usage: deep_stack FRAMES BYTES SECONDS [TURN_SECONDS]
//
// The stack is main > a > descend... > under_a. Given TURN_SECONDS, it takes turns of about that
// length with main > b > descend... > under_b, which has the same frames at the same addresses.
#include <stdlib.h>

#include "spin.h"

static int frames;
static int bytes;
static double turn;
static void (*volatile leaf)(void);

static inline __attribute__((always_inline)) void take_turn(void)
{
    for (double end = thread_seconds() + turn; thread_seconds() < end;) {
        for (int i = 0; i < 50000; i++)
            __asm__ volatile("");
    }
}

KEEP static void under_a(void)
{
    take_turn();
}

KEEP static void under_b(void)
{
    take_turn();
}

KEEP static void descend(int left)
{
    volatile char own[bytes];
    own[0] = 0;
    if (left > 1)
        descend(left - 1);
    else
        leaf();
    own[0] = 1;
}

KEEP static void a(void)
{
    leaf = under_a;
    descend(frames);
}

KEEP static void b(void)
{
    leaf = under_b;
    descend(frames);
}

int main(int argc, char **argv)
{
    frames = atoi(argv[1]);
    bytes = atoi(argv[2]);
    double seconds = atof(argv[3]);
    turn = argc > 4 ? atof(argv[4]) : seconds;
    for (int i = 0; thread_seconds() < seconds; i++)
        (i % 2 ? b : a)();
    return 0;
}
