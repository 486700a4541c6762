#include "binary/dwarf_sup.h"

#include <dwarf.h>

#include "base/map.h"
#include "binary/layout.h"

bool sup_link_read(const struct image *image, struct sup_link *link)
{
    const struct section *section = image_section(image, ".debug_sup");
    if (!section)
        return false;
    struct cursor at = cursor_over(section->bytes, section->size);
    cursor_u16(&at); // the version
    link->is_supplement = cursor_u8(&at);
    link->path = cursor_string(&at);
    size_t size = cursor_uleb(&at);
    link->checksum = cursor_over(cursor_take(&at, size), size);
    return !at.failed;
}

static uint64_t copy_number(struct cursor *from, struct strbuf *to)
{
    size_t start = from->offset;
    uint64_t number = cursor_uleb(from);
    strbuf_append(to, (const char *)from->base + start, from->offset - start);
    return number;
}

static void copy_attributes(struct cursor *from, struct strbuf *to)
{
    uint64_t name, form;
    do {
        name = copy_number(from, to);
        form = copy_number(from, to);
        if (form == DW_FORM_implicit_const)
            copy_number(from, to);
        if (form == DW_FORM_ref_sup4) {
            *vec_last(to) = (char)(0x80 | (DW_FORM_GNU_ref_alt & 0x7f));
            strbuf_putc(to, DW_FORM_GNU_ref_alt >> 7);
        }
    } while (name || form);
}

// GNU's form takes a byte more, so the tables move.
static void copy_abbreviations(struct cursor from, struct strbuf *to, struct id_map *new_offsets)
{
    while (cursor_left(&from)) {
        *id_map_get(new_offsets, from.offset, NULL) = (uint32_t)to->count;
        while (copy_number(&from, to)) {
            copy_number(&from, to); // the tag
            copy_number(&from, to); // whether it has children
            copy_attributes(&from, to);
        }
    }
}

void sup_rewrite_forms(struct cursor info, struct cursor abbrev, struct strbuf *new_info,
                       struct strbuf *new_abbrev)
{
    AUTO(id_map_deinit) struct id_map new_offsets = { 0 };
    copy_abbreviations(abbrev, new_abbrev, &new_offsets);
    strbuf_append(new_info, (const char *)info.base, info.size);
    while (cursor_left(&info)) {
        uint32_t length = cursor_u32(&info);
        struct cursor header = info;
        if (cursor_u16(&header) >= 5)
            cursor_u16(&header); // the unit's type, and the size of an address
        size_t place = header.offset;
        const uint32_t *offset = id_map_find(&new_offsets, cursor_u32(&header));
        if (offset && !header.failed)
            memcpy(new_info->items + place, offset, sizeof *offset);
        cursor_take(&info, length);
    }
}
