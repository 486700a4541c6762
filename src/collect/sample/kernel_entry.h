// Why a sampled thread was in the kernel, as far as its user registers and its code tell.
#pragma once

#include "collect/catalog/catalog.h"
#include "collect/sample/feed.h"

// Whether the registers are those of an instruction that faulted and is about to be tried again.
// It is at `address` of `image`, which may be NULL.
bool kernel_entry_is_fault(const struct x86_regs *regs, const struct image *image,
                           uint64_t address);

// The number of the system call that returns to `frame`, if the code before it names one.
bool kernel_entry_syscall(struct catalog *catalog, const struct raw_frame *frame, uint32_t *number);
