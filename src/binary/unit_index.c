#include "binary/unit_index.h"

#include "binary/die.h"
#include "binary/dwarf_file.h"

static uint64_t read_word(struct cursor *cursor, size_t size)
{
    return size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

// Goes by the length of the set: a discarded range can look like the pair of zeros that ends it.
static void read_set(struct unit_index *index, struct cursor *section)
{
    size_t set_start = section->offset;
    uint64_t length = cursor_u32(section);
    size_t offset_size = length == UINT32_MAX ? 8 : 4;
    if (offset_size == 8)
        length = cursor_u64(section);
    struct cursor set = *section;
    if (!cursor_take(section, length))
        return;
    set.size = section->offset;

    unsigned version = cursor_u16(&set);
    uint64_t unit = read_word(&set, offset_size);
    size_t address_size = cursor_u8(&set);
    size_t segment_size = cursor_u8(&set);
    if (version != 2 || segment_size || (address_size != 4 && address_size != 8))
        return;
    cursor_take(&set, (set_start - set.offset) % (2 * address_size));
    while (cursor_left(&set) >= 2 * address_size) {
        uint64_t start = read_word(&set, address_size);
        uint64_t end = start + read_word(&set, address_size);
        if (range_holds(index->code, start) && start < end) {
            vec_push(&index->ranges, (struct owned_range){ { start, end }, unit });
            id_map_get(&index->listed, unit, NULL);
        }
    }
}

void unit_index_init(struct unit_index *index, Dwarf *dwarf, struct address_range code)
{
    *index = (struct unit_index){ .dwarf = dwarf, .code = code };
    struct cursor section = dwarf_file_cursor(dwarf, ".debug_aranges", 0);
    while (cursor_left(&section))
        read_set(index, &section);
    ranges_sort(&index->ranges);
}

void unit_index_deinit(struct unit_index *index)
{
    vec_deinit(&index->ranges);
    id_map_deinit(&index->listed);
}

static bool read_unit_header(Dwarf *dwarf, uint64_t offset, Dwarf_Off *next, size_t *size)
{
    return dwarf_nextcu(dwarf, offset, next, size, NULL, NULL, NULL) == 0 && *next > offset;
}

bool unit_index_die(const struct unit_index *index, uint64_t unit_offset, Dwarf_Die *die)
{
    Dwarf_Off next;
    size_t size;
    return read_unit_header(index->dwarf, unit_offset, &next, &size) &&
           dwarf_offdie(index->dwarf, unit_offset + size, die);
}

static void add_unlisted_units(struct unit_index *index)
{
    size_t size;
    for (Dwarf_Off at = 0, next; read_unit_header(index->dwarf, at, &next, &size); at = next) {
        Dwarf_Die unit;
        if (!id_map_find(&index->listed, at) && dwarf_offdie(index->dwarf, at + size, &unit))
            die_ranges(&unit, index->code, at, &index->ranges);
    }
    ranges_sort(&index->ranges);
}

bool unit_index_find(struct unit_index *index, uint64_t address, uint64_t *unit_offset)
{
    const struct owned_range *found = ranges_find(&index->ranges, address);
    if (!found && !index->is_complete) {
        index->is_complete = true;
        add_unlisted_units(index);
        found = ranges_find(&index->ranges, address);
    }
    if (found)
        *unit_offset = found->owner;
    return found;
}
