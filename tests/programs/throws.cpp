// Throws 20 exceptions through 3 frames each, which have destructors to run.
#include <cstdio>
#include <stdexcept>

#include "spin.h"

static int destroyed;

struct guard {
    ~guard()
    {
        destroyed++;
    }
};

KEEP static void fail(int depth)
{
    guard held;
    if (depth == 1)
        throw std::runtime_error("done");
    fail(depth - 1);
}

KEEP static void recover(const std::exception &error)
{
    if (destroyed == 60)
        std::puts(error.what());
}

int main()
{
    for (int i = 0; i < 20; i++) {
        try {
            fail(3);
        } catch (const std::exception &error) {
            recover(error);
        }
    }
}
