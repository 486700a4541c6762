// Spends its time allocating, below several layers of the standard library.
#include <vector>

#include "spin.h"

KEEP static int collect(int count)
{
    std::vector<int> items(count); // the vector
    __asm__ volatile("" : : "r"(items.data()) : "memory");
    return items[0];
}

int main(int argc, char **)
{
    int sum = 0;
    while (thread_seconds() < 0.4) {
        for (int i = 0; i < 100000; i++)
            sum += collect(argc);
    }
    return sum;
}
