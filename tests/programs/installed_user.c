// Spends its time in churn(), inside a marked region. It needs only what payoff installs.
#include <payoff.h>
#include <stdio.h>
#include <time.h>

static __attribute__((noinline)) void churn(void)
{
    while (clock() < CLOCKS_PER_SEC / 4) {
        for (volatile int i = 0; i < 100000; i++)
            ;
    }
}

int main(void)
{
    payoff_region_begin("the region");
    churn();
    payoff_region_end("the region");
    puts("done");
    return 0;
}
