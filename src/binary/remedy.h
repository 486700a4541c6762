// Puts into words why names or lines are missing, and how to get them.
#pragma once

#include "base/vec.h"
#include "binary/image.h"

// What reading the debug information of an image has found wanting.
struct shortfall {
    bool lacks_symbols;
    bool lacks_dwarf;
    bool has_go_table; // which makes up for both
    size_t places_found;
    size_t places_missed;        // in code that was compiled, but that no unit describes
    struct error *rejected_file; // why a debug file was not used, or NULL
    struct error *unreadable;    // why the DWARF could not be read, or NULL
    struct error *shared_file;   // why the dwz file could not be read, or NULL
    struct string_vec missing_dwos;
};

void shortfall_deinit(struct shortfall *shortfall);

// As for debuginfo_remedy().
char *shortfall_remedy(const struct shortfall *shortfall, const struct image *image);
