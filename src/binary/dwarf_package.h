// Split DWARF that is packed into one file, PROGRAM.dwp.
//
// libdw reads packages only from 0.191 on, and ties a split unit to its skeleton only if it has
// opened the unit's file itself. So a unit is copied out to a .dwo file in memory, and libdw is
// given a skeleton that names that file.
#pragma once

#include "binary/dwarf_file.h"

struct dwarf_package;

// The package beside `image`, or NULL.
struct dwarf_package *dwarf_package_open(const struct image *image);
void dwarf_package_destroy(struct dwarf_package *package);

// The top entry of a skeleton's split unit, which lives as long as the package. The skeleton's
// sections are borrowed. False if the package lacks the unit, as one from another build does.
bool dwarf_package_unit(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *unit);
