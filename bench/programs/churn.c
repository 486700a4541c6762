// Does little but allocate and free a small block: the worst case for tracking the heap.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static int use(volatile int *block, int seed)
{
    block[0] = seed;
    return block[0];
}

int main(void)
{
    long sum = 0;
    for (int i = 0; i < 40000000; i++) {
        int *block = malloc(4 * sizeof *block);
        if (!block)
            return 1;
        sum += use(block, i);
        free(block);
    }
    printf("%ld\n", sum);
    return 0;
}
