// layout: the scan uses 16 bytes of each 128-byte record. Build with -DFIXED for the fix, which
// moves the other fields to an array of their own.
#include <stdio.h>
#include <stdlib.h>

enum {
    ACCOUNTS = 1 << 20,
    DAYS = 100
};

struct contact {
    char name[48];
    char street[64];
};

struct account {
    long balance;
#ifndef FIXED
    struct contact contact;
#endif
    long floor;
};

__attribute__((noinline)) static long count_low(const struct account *accounts, long margin)
{
    long low = 0;
    for (int i = 0; i < ACCOUNTS; i++)
        low += accounts[i].balance - accounts[i].floor < margin;
    return low;
}

int main(void)
{
    struct account *accounts = calloc(ACCOUNTS, sizeof *accounts);
    if (!accounts)
        return 1;
    for (int i = 0; i < ACCOUNTS; i++)
        accounts[i].balance = i % 1000;
    long low = 0;
    for (int day = 0; day < DAYS; day++)
        low += count_low(accounts, day);
    printf("%ld\n", low);
    free(accounts);
    return 0;
}
