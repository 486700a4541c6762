// The preloaded library as a file.
#pragma once

#include "base/macros.h"

// Its name as a file in memory, and the path that the kernel then gives its mappings.
#define PRELOAD_NAME "payoff-preload"
#define PRELOAD_PATH "/memfd:" PRELOAD_NAME

// The path of its struct code_origin.
#define PRELOAD_MODULE "[payoff]"

extern const uint8_t preload_blob[];
extern const uint8_t preload_blob_end[];

static inline size_t preload_blob_size(void)
{
    return (uintptr_t)preload_blob_end - (uintptr_t)preload_blob;
}
