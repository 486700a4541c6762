// Takes 1000 page faults in few() and 3000 in many(), each on the store to a fresh page.
// Given CPU numbers, it does so on each in turn.
#define _GNU_SOURCE 1
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096L

// The naps let payoff keep up on a busy machine.
#define TOUCH(name, pages)                                                                        \
    __attribute__((noinline)) static void name(void)                                              \
    {                                                                                             \
        volatile char *area =                                                                     \
            mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \
        madvise((void *)area, pages *PAGE, MADV_NOHUGEPAGE);                                      \
        for (long page = 0; page < pages; page++) {                                               \
            area[page * PAGE + 8] = 1;                                                            \
            if (page % 50 == 0)                                                                   \
                usleep(1000);                                                                     \
        }                                                                                         \
    }

TOUCH(few, 1000)
TOUCH(many, 3000)

int main(int argc, char **argv)
{
    for (int i = 1; i < argc || i == 1; i++) {
        cpu_set_t one = { 0 };
        if (i < argc) {
            CPU_SET(atoi(argv[i]), &one);
            sched_setaffinity(0, sizeof one, &one);
        }
        few();
        many();
    }
}
