// The units in which every x86-64 processor caches and maps memory.
#pragma once

#include "base/macros.h"

#define LINE_BYTES 64
#define PAGE_BITS 12
#define PAGE_BYTES (4 * KIB)
#define HUGE_PAGE_BYTES (2 * MIB)
