// IBS, and PEBS before Ice Lake, give a sample its exact address, but the registers and the stack
// of the interrupt that came a little later. Unwinding from that address would mix two moments.
// So the stack is unwound from where the interrupt came, and then joined to the sampled address.
#pragma once

#include "catalog/maps/unwind.h"

// `frames` are the interrupt's. Puts the sampled place in the frame of its
// function, and drops those that were entered since. If the function has returned meanwhile, its
// callers are not known: the place is then left alone there, and the result is false.
bool late_regs_join(struct address_space *space, uint64_t sampled, struct frame_vec *frames);
