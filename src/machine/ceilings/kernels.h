// Generates the loops that bandwidth and peak flops are measured with. Each is a timed_code.
#pragma once

#include "machine/profile.h"
#include "x86/assembly.h"

// A stream kernel's arrays may reach this far past its working set.
#define KERNEL_SLACK (512 * KIB)

// An iteration sweeps once over arrays of about `working_set` bytes in all. The data is a pointer
// to the address of the first, which is aligned to a page and holds doubles. Gives the bytes that a
// sweep loads and stores.
double kernel_emit_stream(struct assembly *code, struct ceiling_key key, uint64_t working_set,
                          unsigned extensions);

// The data is 64 bytes of elements to start from. Gives the flops of an iteration.
double kernel_emit_flops(struct assembly *code, struct ceiling_key key, unsigned extensions);
