// Spells a type of DWARF's much as the source does: "struct account", "char[56]", "node *".
#pragma once

#include "binary/die.h"

// The caller frees it.
char *type_name(Dwarf_Die *type);
