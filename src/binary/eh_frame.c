#include "binary/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/map.h"
#include "binary/layout.h"

#define FORMAT_BITS 0x0f
#define BASE_BITS 0x70

struct table {
    const struct image *image;
    Elf_Data data;
    uint64_t address;
    struct id_map encodings; // of the addresses in the FDEs of the CIE at each offset
};

static uint64_t read_number(const struct table *table, struct cursor *cursor, uint32_t encoding)
{
    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_absptr:
        return image_is_x86_64(table->image) ? cursor_u64(cursor) : cursor_u32(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

// `place` is the address of the pointer itself.
static uint64_t read_pointer(const struct table *table, struct cursor *cursor, uint32_t encoding,
                             uint64_t place)
{
    uint64_t number = read_number(table, cursor, encoding);
    return (encoding & BASE_BITS) == DW_EH_PE_pcrel ? place + number : number;
}

static uint8_t address_encoding(const struct table *table, const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    struct cursor cursor = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&cursor);
        if (*letter == 'L')
            cursor_u8(&cursor);
        else if (*letter == 'P')
            read_number(table, &cursor, cursor_u8(&cursor));
    }
    return DW_EH_PE_absptr;
}

static void add_range(const struct table *table, const Dwarf_FDE *fde, struct range_vec *ranges)
{
    const uint32_t *encoding = id_map_find(&table->encodings, fde->CIE_pointer);
    if (!encoding || fde->end < fde->start)
        return;
    struct cursor cursor = cursor_over(fde->start, (size_t)(fde->end - fde->start));
    uint64_t place = table->address + (uint64_t)(fde->start - (const uint8_t *)table->data.d_buf);
    uint64_t start = read_pointer(table, &cursor, *encoding, place);
    uint64_t end = start + read_number(table, &cursor, *encoding);
    if (!cursor.failed && start && start < end)
        vec_push(ranges, (struct address_range){ start, end });
}

// Without a table of sections, the header of the search table says where .eh_frame is.
static bool locate(struct table *table)
{
    const struct section *section = image_section(table->image, ".eh_frame");
    if (section) {
        table->address = section->header.sh_addr;
        table->data = (Elf_Data){ .d_buf = (void *)section->bytes, .d_size = section->size };
        return true;
    }
    const GElf_Phdr *segment = image_segment(table->image, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    const uint8_t *header = image_layout(table->image)->bytes + segment->p_offset;
    struct cursor cursor = cursor_over(header, segment->p_filesz);
    const uint8_t *encodings = cursor_take(&cursor, 4);
    if (!encodings)
        return false;
    table->address = read_pointer(table, &cursor, encodings[1], segment->p_vaddr + cursor.offset);
    table->data.d_buf = (void *)image_bytes(table->image, table->address, &table->data.d_size);
    return table->data.d_buf && !cursor.failed;
}

void eh_frame_ranges(const struct image *image, struct range_vec *ranges)
{
    struct table table = { .image = image };
    if (!locate(&table))
        return;
    const unsigned char *ident = image_layout(image)->header.e_ident;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; dwarf_next_cfi(ident, &table.data, true, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry))
            *id_map_get(&table.encodings, at, NULL) = address_encoding(&table, &entry.cie);
        else
            add_range(&table, &entry.fde, ranges);
    }
    id_map_deinit(&table.encodings);
}
