// Loops whose misses, mispredictions and invalidations can be worked out by hand.
// The argument names the one to run.
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <string.h>

#include "spin.h"

#define PASSES 10
#define TURNS 500

static _Alignas(1 << 21) volatile uint64_t area[(16 << 20) / 8];

// 32 lines that all fall in one of D1's sets.
KEEP static void walk_column(void)
{
    for (int pass = 0; pass < PASSES; pass++) {
#pragma GCC unroll 1
        for (int i = 0; i < 32; i++)
            (void)area[i * 512]; // the column
    }
}

// All of 256 KiB, which is 4,096 lines.
KEEP static void walk_array(void)
{
    for (int pass = 0; pass < PASSES; pass++) {
#pragma GCC unroll 1
        for (int i = 0; i < 32768; i++)
            (void)area[65536 + i]; // the array
    }
}

// 4,096 pages, twice what the second-level TLB holds.
KEEP static void walk_pages(void)
{
    for (int pass = 0; pass < PASSES; pass++) {
        for (int i = 0; i < 4096; i++)
            (void)area[i * 512]; // the pages
    }
}

// An assembler statement keeps each a branch.
KEEP static void decide(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 30000; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        __asm__ volatile("test %0, %0; js 1f; nop; 1:" : : "r"(random) : "cc"); // the coin
        __asm__ volatile("test %0, %0; jz 1f; nop; 1:" : : "r"(i % 3) : "cc");  // the pattern
    }
}

static sem_t turns[2];

// The threads take strict turns, so the counts do not depend on the scheduler.
KEEP static void *take_turns(void *argument)
{
    uintptr_t me = (uintptr_t)argument;
    for (int i = 0; i < TURNS; i++) {
        sem_wait(&turns[me]);
        area[me] = i;           // neighbours
        area[64] = i;           // the same word
        area[128 + 8 * me] = i; // apart
        for (int j = 0; j < 200; j++)
            (void)area[256 + me]; // until the trace is sure to have been drained
        sem_post(&turns[!me]);
    }
    return NULL;
}

static void share(void)
{
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_t other;
    pthread_create(&other, NULL, take_turns, (void *)1);
    take_turns(NULL);
    pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "misses") == 0) {
        walk_column();
        walk_array();
    } else if (strcmp(name, "pages") == 0) {
        walk_pages();
    } else if (strcmp(name, "branches") == 0) {
        decide();
    } else {
        share();
    }
    return 0;
}
