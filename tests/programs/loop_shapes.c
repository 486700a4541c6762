// Loops whose lines, nesting and stalling instruction are known. The argument chooses one.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

#define SECONDS 0.35
#define NODES (1 << 20)

static volatile unsigned sink;
static volatile int size = 300;

static inline __attribute__((always_inline)) unsigned mix(unsigned value)
{
    return (value * value) ^ (value >> 3); // the inlined line
}

KEEP static unsigned nest(int count)
{
    unsigned value = 1;
    for (int i = 0; i < count; i++) { // the outer loop
        sink = value;
        for (int j = 0; j < count; j++) // the inner loop
            value = mix(value + j);     // the inlined call
    }
    return value;
}

KEEP __attribute__((cold)) static void rarely(void)
{
    for (int i = 0; i < 3000; i++)
        sink = i;
}

// All its cases are reached through a table, and one of them lies in the function's cold part.
KEEP static unsigned interpret(int steps)
{
    unsigned value = 1;
    for (int step = 0; step < steps; step++) { // the loop with a switch
        switch (step & 7) {
        case 0:
            value *= value + 3;
            break;
        case 1:
            value ^= value >> 5;
            break;
        case 2:
            value /= step | 1;
            break;
        case 3:
            value += sink;
            break;
        case 4:
            sink = value;
            break;
        case 5:
            if (step % 1024 == 5) {
                rarely(); // the cold call
                value = sink;
            }
            break;
        default:
            value += step;
        }
    }
    return value;
}

struct node {
    char padding[24];
    struct node *next;
    char rest[32];
};

// The load leaves its base register as it was, so the sampled registers still give its address.
KEEP static struct node *chase(struct node *node, int steps)
{
    for (int step = 0; step < steps; step++) {
        struct node *next;
        __asm__ volatile("mov 24(%1), %0; nop" : "=&r"(next) : "r"(node)); // the load
        node = next;
    }
    return node;
}

// One cycle through 64 MiB, in an order that no prefetcher follows.
static struct node *link_nodes(void)
{
    struct node *nodes = aligned_alloc(64, NODES * sizeof *nodes);
    for (size_t i = 0; i < NODES; i++)
        nodes[i].next = &nodes[(i * 1664525 + 1013904223) % NODES];
    printf("%p %p\n", (void *)nodes, (void *)(nodes + NODES));
    return nodes;
}

int main(int argc, char **argv)
{
    const char *shape = argc > 1 ? argv[1] : "nest";
    struct node *node = strcmp(shape, "chase") == 0 ? link_nodes() : NULL;
    for (double end = thread_seconds() + SECONDS; thread_seconds() < end;) { // the timing loop
        if (node)
            node = chase(node, 100 * size);
        else if (strcmp(shape, "switch") == 0)
            sink = interpret(1000 * size);
        else
            sink = nest(size); // the call of nest
    }
    return 0;
}
