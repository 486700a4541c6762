// Does the same work under any tool: main calls heavy() 3 times and light() twice, and each of
// those calls step() once. An argument multiplies the work.
#include <stdlib.h>

#include "spin.h"

static volatile long sink;

KEEP static void step(long count)
{
    for (long i = 0; i < count; i++)
        sink += i;
}

KEEP static void heavy(long scale)
{
    for (long i = 0; i < 1000 * scale; i++)
        sink ^= i;
    step(3000 * scale);
}

KEEP static void light(long scale)
{
    step(1000 * scale);
}

int main(int argc, char **argv)
{
    long scale = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    for (int i = 0; i < 3; i++)
        heavy(scale);
    light(scale);
    light(scale);
    return 0;
}
