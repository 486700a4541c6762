// The stretches of code that .eh_frame describes: in a stripped file, the only sign of where
// functions begin and end. libdw finds the entry for one address but cannot list them all.
#pragma once

#include "binary/ranges.h"

// Appends them in the order of the table, and stops at any damage.
void eh_frame_ranges(const struct image *image, struct range_vec *ranges);
