// Why a sampled thread was in the kernel, as far as its user registers and its code tell.
#pragma once

#include "catalog/catalog.h"
#include "record/feed.h"

// Whether the registers are those of an instruction that faulted and is about to be tried again.
// It is at `address` of `image`, which may be NULL.
bool kernel_entry_is_fault(const struct x86_regs *regs, const struct image *image,
                           uint64_t address);

// Whether a timer sample in user code was held back while a fault was handled, and so is the
// fault's. For the recorder's thread.
bool sample_ends_fault(const struct raw_sample *sample);

// The number of the system call that returns to `frame`, if the code before it names one.
bool kernel_entry_syscall(struct catalog *catalog, const struct raw_frame *frame, uint32_t *number);
