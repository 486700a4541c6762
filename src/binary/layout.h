// The segments and sections of an image, for the rest of this folder. All lie within the file.
#pragma once

#include <gelf.h>

#include "base/vec.h"
#include "binary/image.h"

struct section {
    const char *name;
    size_t index;
    GElf_Shdr header;
    const uint8_t *bytes; // NULL if it has none in the file
    size_t size;          // of `bytes`
};

struct layout {
    const uint8_t *bytes; // the whole file
    size_t size;
    GElf_Ehdr header;
    VEC(GElf_Phdr) segments;
    VEC(struct section) sections; // by index
    char *build_id;
};

// Checks and copies the headers of `elf`, which must describe layout->bytes.
// A file of debug information is not loadable: its segments mean nothing and are left out.
MUST_CHECK struct error *layout_read(struct layout *layout, Elf *elf, bool is_loadable);
void layout_deinit(struct layout *layout);

const struct layout *image_layout(const struct image *image);
Elf *image_elf(const struct image *image);

// Opens a file that holds only debug information. It has sections and no addresses.
MUST_CHECK struct error *image_open_debug(const char *path, struct image **result);

// Lets go of the pages read so far. They come back from the page cache when next touched.
void image_release_pages(const struct image *image);

// The first section of that name with bytes in the file, or the first such segment; or NULL.
const struct section *image_section(const struct image *image, const char *name);
const GElf_Phdr *image_segment(const struct image *image, uint32_t type);

// The contents of a section as libelf's accessors want them, or NULL.
Elf_Data *image_section_data(const struct image *image, const struct section *section);

struct address_range section_range(const struct section *section);

// The caller frees it.
char *build_id_text(const uint8_t *bytes, size_t size);
