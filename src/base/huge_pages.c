#include "base/huge_pages.h"

#include <sys/mman.h>

#define PAGE_BYTES (4 * KIB)
#define LEAST_SIZE (8 * MIB)

void prefer_huge_pages(void *memory, size_t size)
{
    size_t offset = (uintptr_t)memory % PAGE_BYTES;
    if (size >= LEAST_SIZE)
        madvise((char *)memory - offset, size + offset, MADV_HUGEPAGE);
}
