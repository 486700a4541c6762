// Two threads do all their work under one std::mutex. Fix: hold it only to add the result.
#include "case.h"

#include <mutex>
#include <thread>

static std::mutex guard;
static unsigned long total;

SEPARATE static void post(unsigned long account)
{
#ifndef FIXED
    std::lock_guard<std::mutex> held(guard);
#endif
    for (int i = 0; i < 20000; i++)
        account = (account ^ account >> 31) * 0x2545f4914f6cdd1d;
#ifdef FIXED
    std::lock_guard<std::mutex> held(guard);
#endif
    total += account;
}

int main()
{
    auto clerk = [] {
        for (unsigned long account = 1; account < 10000; account++)
            post(account);
    };
    std::thread other(clerk);
    clerk();
    other.join();
    printf("%lu\n", total);
}
