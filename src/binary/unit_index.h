// Which DWARF unit holds an address. .debug_aranges answers without touching the units, but clang
// writes none, so the units that it leaves out are read when an address is not found.
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "binary/ranges.h"

struct unit_index {
    Dwarf *dwarf;
    struct address_range code;     // as for die_ranges()
    struct owned_range_vec ranges; // each owned by the offset of a unit's header
    struct id_map listed;          // the set of those offsets
    bool is_complete;
};

void unit_index_init(struct unit_index *index, Dwarf *dwarf, struct address_range code);
void unit_index_deinit(struct unit_index *index);

bool unit_index_find(struct unit_index *index, uint64_t address, uint64_t *unit_offset);

// The top entry of the unit at an offset.
bool unit_index_die(const struct unit_index *index, uint64_t unit_offset, Dwarf_Die *die);
