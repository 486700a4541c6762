// The procedure linkage tables of an x86-64 image, as GNU ld, gold, lld and mold lay them out.
#pragma once

#include "base/map.h"
#include "binary/image.h"

struct plt_stub {
    struct address_range range;
    uint64_t slot; // the GOT slot that it jumps through, or 0
};

VEC_TYPE(plt_stub_vec, struct plt_stub);

// What the loader puts in a GOT slot.
struct got_slot {
    const char *symbol; // lives as long as the image; NULL if a resolver chooses the function
    uint64_t resolver;
};

MAP_TYPE(got_slot_map, uint64_t, struct got_slot);

void plt_stubs(const struct image *image, struct plt_stub_vec *stubs);
void plt_slots(const struct image *image, struct got_slot_map *slots);

// How many words lie on top of the return address when the instruction at `address` is about to
// run. False if that is no instruction of a PLT.
bool plt_words_pushed(const struct image *image, uint64_t address, unsigned *words);
