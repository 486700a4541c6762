// DWARF 5's supplementary file, into which `dwz --dwarf-5` moves what programs share.
#pragma once

#include "base/cursor.h"
#include "base/strbuf.h"
#include "binary/image.h"

// What .debug_sup says, in a file that has a supplement and in the supplement itself.
struct sup_link {
    bool is_supplement;
    const char *path; // of the supplement
    struct cursor checksum;
};

bool sup_link_read(const struct image *image, struct sup_link *link);

// libdw looks for a DW_FORM_ref_sup4 in the wrong file, and for GNU's equivalent in the right one.
// This copies both sections with the one form put for the other.
void sup_rewrite_forms(struct cursor info, struct cursor abbrev, struct strbuf *new_info,
                       struct strbuf *new_abbrev);
