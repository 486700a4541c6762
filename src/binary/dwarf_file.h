// A libdw handle on just the DWARF sections that one job needs.
//
// Given the file itself, libdw would decompress every section at once, in place, and not zstd.
// So it is given an ELF file made up in memory, whose sections point at the bytes to use.
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/strbuf.h"
#include "binary/image.h"

enum dwarf_job {
    DWARF_FRAMES,
    DWARF_SOURCES,
    DWARF_VARIABLES, // and sources
};

struct dwarf_file {
    Dwarf *dwarf;
    Elf *elf;
    VEC(struct cursor) inflated; // mappings that hold decompressed sections
    struct strbuf info, abbrev;  // where those had to be rewritten
    struct strbuf section_names;
};

struct dwarf_section {
    const char *name;
    struct cursor bytes;
};

VEC_TYPE(dwarf_section_vec, struct dwarf_section);

// `part` is what follows ".debug_" in the name of a section.
bool dwarf_file_has(const struct image *image, const char *part);

// Borrows the image.
MUST_CHECK struct error *dwarf_file_open(const struct image *image, enum dwarf_job job,
                                         struct dwarf_file **result);

// Borrows the sections' bytes. `image` gives the kind of machine and the folder.
MUST_CHECK struct error *dwarf_file_create(const struct image *image,
                                           const struct dwarf_section_vec *sections,
                                           struct dwarf_file **result);
void dwarf_file_destroy(struct dwarf_file *file);
DEFINE_AUTO_PTR(struct dwarf_file, dwarf_file_destroy)

// Writes the sections to `fd` as an ELF file.
MUST_CHECK struct error *dwarf_file_write(const struct image *image,
                                          const struct dwarf_section_vec *sections, int fd);

// A section of `image`, decompressed into memory that `file` owns. One that is absent is empty.
MUST_CHECK struct error *dwarf_file_read(struct dwarf_file *file, const struct image *image,
                                         const char *name, struct cursor *bytes);

// A cursor at `offset` in a section of any file's handle. It has failed if there is no such place.
struct cursor dwarf_file_cursor(Dwarf *dwarf, const char *section, uint64_t offset);
