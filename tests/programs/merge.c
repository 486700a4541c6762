// Walks two sorted lists in step. Which one advances cannot be foreseen.
#include <stdlib.h>

#include "spin.h"

#define COUNT 30000

static int lists[2][COUNT];
static volatile long found;

KEEP static long count_common(const int *left, const int *right)
{
    long common = 0;
    for (long i = 0, j = 0; i < COUNT && j < COUNT;) {
        if (left[i] < right[j]) {
            __asm__ volatile(""); // or it might become a conditional move
            i++;
        } else {
            common += left[i] == right[j];
            j++;
        }
    }
    return common;
}

int main(void)
{
    for (int i = 1; i < COUNT; i++) {
        lists[0][i] = lists[0][i - 1] + 1 + (int)(random() % 8);
        lists[1][i] = lists[1][i - 1] + 1 + (int)(random() % 8);
    }
    while (thread_seconds() < 0.3)
        found = count_common(lists[0], lists[1]);
    return 0;
}
