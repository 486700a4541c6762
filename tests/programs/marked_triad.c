// Twice, a million rounds of two loads, a store and two operations, over 24 MB.
#include <payoff.h>
#include <stdio.h>

#define COUNT 1000000

double a[COUNT], b[COUNT], c[COUNT];

int main(void)
{
    for (int pass = 0; pass < 2; pass++) {
        payoff_region_begin("triad");
        for (int i = 0; i < COUNT; i++)
            a[i] = b[i] + 3 * c[i];
        payoff_region_end("triad");
    }
    puts("done");
}
