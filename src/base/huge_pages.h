// Huge pages for large arrays, which spare most page faults and most misses of the TLB.
#pragma once

#include "base/macros.h"

// For memory that has yet to be filled, and will be from its start on. A small array is left alone.
void prefer_huge_pages(void *memory, size_t size);
