// From Linux 6.12, a thread that asks for a short slice gets a busy CPU sooner, though no more of
// it. Earlier kernels ignore the request.
#pragma once

#include "base/macros.h"

// For the calling thread, in nanoseconds. A slice of 0 is the usual one.
void time_slice_ask_for(uint64_t slice);
