// Moves its own code to anonymous memory at the same address, as is done to get huge pages.
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define PAGE 4096

extern char etext[], _init[]; // NOLINT(bugprone-reserved-identifier)

KEEP static void hot(void)
{
    spin(0.2);
}

int main(void)
{
    char *text = _init - (uintptr_t)_init % PAGE;
    size_t size = (size_t)(etext - text + PAGE - 1) / PAGE * PAGE;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, text, size);
    mprotect(copy, size, PROT_READ | PROT_EXEC);
    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text);
    // Only this makes perf report the new mapping.
    mprotect(text, size, PROT_READ | PROT_WRITE | PROT_EXEC);
    hot();
    return 0;
}
