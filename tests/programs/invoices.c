// A function with no loop calls tiny ones that are in money.c.
#include <stdio.h>

#include "opaque.h"

long plus(long a, long b);
long times(long a, long n);

OPAQUE static long invoice(long net, long tax, long count)
{
    return plus(times(plus(net, tax), count), plus(times(tax, 3), net)) + 1;
}

int main(void)
{
    long sum = 0;
    for (long i = 0; i < 50000000; i++)
        sum += invoice(i, i / 4, 7);
    printf("%ld\n", sum);
}
