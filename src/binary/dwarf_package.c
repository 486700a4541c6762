#include "binary/dwarf_package.h"

#include <dwarf.h>
#include <sys/mman.h>

#include "base/arena.h"
#include "base/text.h"
#include "binary/layout.h"

// By the index's number for each, in its version 5 and in GNU's version 2.
static const char *const section_names[2][DW_SECT_RNGLISTS + 1] = {
    { [DW_SECT_INFO] = ".debug_info.dwo",
      [DW_SECT_ABBREV] = ".debug_abbrev.dwo",
      [DW_SECT_LOCLISTS] = ".debug_loclists.dwo",
      [DW_SECT_STR_OFFSETS] = ".debug_str_offsets.dwo",
      [DW_SECT_RNGLISTS] = ".debug_rnglists.dwo" },
    { [DW_SECT_INFO] = ".debug_info.dwo",
      [DW_SECT_ABBREV] = ".debug_abbrev.dwo",
      [DW_SECT_LOCLISTS] = ".debug_loc.dwo",
      [DW_SECT_STR_OFFSETS] = ".debug_str_offsets.dwo" },
};

struct dwarf_package {
    struct image *image;
    struct dwarf_file *storage; // of what was decompressed
    bool is_gnu;
    uint32_t column_count, row_count;
    struct cursor ids, rows, columns, offsets, sizes;
    struct cursor sections[DW_SECT_RNGLISTS + 1];
    struct cursor strings;
    VEC(struct dwarf_file *) skeletons;
    struct arena arena;
};

static struct cursor take_part(struct cursor *whole, uint64_t size)
{
    const uint8_t *bytes = cursor_take(whole, size);
    return cursor_over(bytes ?: whole->base, bytes ? size : 0);
}

static uint32_t u32_at(struct cursor table, uint64_t index)
{
    cursor_take(&table, 4 * index);
    return cursor_u32(&table);
}

static struct error *read_package(struct dwarf_package *package)
{
    struct cursor index;
    TRY(dwarf_file_read(package->storage, package->image, ".debug_cu_index", &index));
    package->is_gnu = cursor_u32(&index) == 2;
    package->column_count = cursor_u32(&index);
    package->row_count = cursor_u32(&index);
    uint64_t slots = cursor_u32(&index);
    uint64_t row_size = 4 * (uint64_t)package->column_count;
    package->ids = take_part(&index, 8 * slots);
    package->rows = take_part(&index, 4 * slots);
    package->columns = take_part(&index, row_size);
    package->offsets = take_part(&index, row_size * package->row_count);
    package->sizes = take_part(&index, row_size * package->row_count);
    if (index.failed)
        return error_new("its index is damaged");
    for (size_t i = 0; i < ARRAY_SIZE(package->sections); i++) {
        const char *name = section_names[package->is_gnu][i];
        if (name)
            TRY(dwarf_file_read(package->storage, package->image, name, &package->sections[i]));
    }
    return dwarf_file_read(package->storage, package->image, ".debug_str.dwo", &package->strings);
}

struct dwarf_package *dwarf_package_open(const struct image *image)
{
    AUTO_FREE char *path = xasprintf("%s.dwp", image_path(image));
    struct dwarf_package *package = new_object(struct dwarf_package);
    package->storage = new_object(struct dwarf_file);
    if (succeeded(image_open_debug(path, &package->image)) && succeeded(read_package(package)))
        return package;
    dwarf_package_destroy(package);
    return NULL;
}

void dwarf_package_destroy(struct dwarf_package *package)
{
    if (!package)
        return;
    vec_foreach (skeleton, &package->skeletons)
        dwarf_file_destroy(*skeleton);
    vec_deinit(&package->skeletons);
    dwarf_file_destroy(package->storage);
    image_destroy(package->image);
    arena_deinit(&package->arena);
    free(package);
}

// Rows count from 1, and 0 is none.
static uint32_t find_row(const struct dwarf_package *package, uint64_t id)
{
    struct cursor ids = package->ids;
    for (uint64_t slot = 0; cursor_left(&ids); slot++) {
        if (cursor_u64(&ids) == id)
            return u32_at(package->rows, slot);
    }
    return 0;
}

#define PUT(buffer, type, value) strbuf_append(buffer, (const char *)&(type){ value }, sizeof(type))

// A unit takes only its own strings along: those of all units can be many megabytes.
static void copy_strings(const struct dwarf_package *package, struct cursor offsets,
                         struct strbuf *new_offsets, struct strbuf *strings)
{
    if (!package->is_gnu)
        PUT(new_offsets, uint64_t, cursor_u64(&offsets)); // its header
    while (cursor_left(&offsets)) {
        struct cursor at = package->strings;
        cursor_take(&at, cursor_u32(&offsets));
        const char *text = cursor_string(&at);
        PUT(new_offsets, uint32_t, (uint32_t)strings->count);
        strbuf_append(strings, text, strlen(text) + 1);
    }
}

static struct dwarf_section section_of(const char *name, const struct strbuf *bytes)
{
    return (struct dwarf_section){ name, cursor_over(bytes->items, bytes->count) };
}

static struct error *write_unit(const struct dwarf_package *package, uint32_t row, int fd)
{
    AUTO_VEC struct dwarf_section_vec parts = { 0 };
    AUTO(strbuf_deinit) struct strbuf offsets = { 0 };
    AUTO(strbuf_deinit) struct strbuf strings = { 0 };
    for (uint32_t column = 0; column < package->column_count; column++) {
        uint32_t kind = u32_at(package->columns, column);
        if (kind >= ARRAY_SIZE(package->sections) || !section_names[package->is_gnu][kind])
            continue;
        uint64_t cell = (uint64_t)(row - 1) * package->column_count + column;
        struct cursor whole = package->sections[kind];
        cursor_take(&whole, u32_at(package->offsets, cell));
        struct cursor bytes = take_part(&whole, u32_at(package->sizes, cell));
        if (kind == DW_SECT_STR_OFFSETS)
            copy_strings(package, bytes, &offsets, &strings);
        else
            vec_push(&parts, (struct dwarf_section){ section_names[package->is_gnu][kind], bytes });
    }
    vec_push(&parts, section_of(".debug_str_offsets.dwo", &offsets));
    vec_push(&parts, section_of(".debug_str.dwo", &strings));
    return dwarf_file_write(package->image, &parts, fd);
}

static uint32_t base_attribute(Dwarf_Die *skeleton, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(skeleton, name, &attribute), &value);
    return (uint32_t)value;
}

// The attributes of the skeleton that make_skeleton() writes. GNU's take two bytes each.
#define GNU(attribute) ((attribute)&0x7f) | 0x80, (attribute) >> 7
// clang-format off
static const uint8_t skeleton_abbrev[] = {
    1, DW_TAG_compile_unit, DW_CHILDREN_no,
    DW_AT_low_pc, DW_FORM_addr,
    GNU(DW_AT_GNU_dwo_id), DW_FORM_data8,
    GNU(DW_AT_GNU_addr_base), DW_FORM_sec_offset,
    GNU(DW_AT_GNU_ranges_base), DW_FORM_sec_offset,
    GNU(DW_AT_GNU_dwo_name), DW_FORM_string,
    0, 0, 0,
};
// clang-format on

// A unit like `skeleton`, but whose split unit is in the file `fd`. GNU's form serves DWARF 5 too.
static void make_skeleton(Dwarf_Die *skeleton, uint64_t id, int fd, struct strbuf *unit)
{
    Dwarf_Addr base = 0;
    dwarf_lowpc(skeleton, &base);
    PUT(unit, uint32_t, 0); // its length
    PUT(unit, uint16_t, 4); // the version
    PUT(unit, uint32_t, 0); // where its abbreviations are
    PUT(unit, uint8_t, sizeof base);
    PUT(unit, uint8_t, skeleton_abbrev[0]);
    PUT(unit, uint64_t, base);
    PUT(unit, uint64_t, id);
    PUT(unit, uint32_t,
        base_attribute(skeleton, DW_AT_addr_base) | base_attribute(skeleton, DW_AT_GNU_addr_base));
    PUT(unit, uint32_t, base_attribute(skeleton, DW_AT_GNU_ranges_base));
    strbuf_printf(unit, "/proc/self/fd/%d", fd);
    strbuf_putc(unit, '\0');
    memcpy(unit->items, &(uint32_t){ (uint32_t)unit->count - 4 }, 4);
}

static struct error *open_skeleton(struct dwarf_package *package, Dwarf_Die *skeleton, uint64_t id,
                                   int fd, struct dwarf_file **result)
{
    AUTO(strbuf_deinit) struct strbuf unit = { 0 };
    make_skeleton(skeleton, id, fd, &unit);
    Dwarf *dwarf = dwarf_cu_getdwarf(skeleton->cu);
    struct dwarf_section parts[] = {
        { ".debug_info",
          cursor_over(arena_copy(&package->arena, unit.items, unit.count), unit.count) },
        { ".debug_abbrev", cursor_over(skeleton_abbrev, sizeof skeleton_abbrev) },
        { ".debug_addr", dwarf_file_cursor(dwarf, ".debug_addr", 0) },
        { ".debug_ranges", dwarf_file_cursor(dwarf, ".debug_ranges", 0) },
    };
    struct dwarf_section_vec list = { parts, ARRAY_SIZE(parts) - !package->is_gnu, 0 };
    return dwarf_file_create(package->image, &list, result);
}

bool dwarf_package_unit(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    uint32_t row = find_row(package, id);
    if (!row)
        return false;
    AUTO_FD int fd = memfd_create("dwo", MFD_CLOEXEC);
    struct dwarf_file *file = NULL;
    if (!succeeded(write_unit(package, row, fd)) ||
        !succeeded(open_skeleton(package, skeleton, id, fd, &file)))
        return false;
    vec_push(&package->skeletons, file);
    Dwarf_CU *cu;
    return dwarf_get_units(file->dwarf, NULL, &cu, NULL, NULL, NULL, unit) == 0 && unit->cu;
}
