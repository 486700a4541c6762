#include "binary/data/globals.h"

#include <dwarf.h>

#include "binary/demangle.h"
#include "binary/layout.h"

// Reading all the units of a large program would take seconds.
#define MOST_BYTES_SEARCHED (32 * MIB)

#define THREAD_LOCAL_BIT (UINT64_C(1) << 63)

VEC_TYPE(global_vec, struct global);
MAP_TYPE(entry_map, uint64_t, Dwarf_Die);

struct globals {
    struct debuginfo *debuginfo;
    struct types *types;
    struct global_vec shared;
    struct global_vec thread_local;
    struct entry_map entries; // by address, with THREAD_LOCAL_BIT where that applies
    struct id_map searched;   // the set of units, by the address of their top entry
    bool has_searched_all;
    struct strset names;
};

static void read_symbols(struct globals *globals, const struct image *image, uint32_t table_type)
{
    vec_foreach (section, &image_layout(image)->sections) {
        Elf_Data *data =
            section->header.sh_type == table_type ? image_section_data(image, section) : NULL;
        GElf_Sym symbol;
        for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
            int type = GELF_ST_TYPE(symbol.st_info);
            if ((type != STT_OBJECT && type != STT_TLS) || !symbol.st_size || !symbol.st_shndx)
                continue;
            struct global global = {
                .range = { symbol.st_value, symbol.st_value + symbol.st_size },
                .symbol = elf_strptr(image_elf(image), section->header.sh_link, symbol.st_name),
                .is_thread_local = type == STT_TLS,
            };
            struct global_vec *list = type == STT_TLS ? &globals->thread_local : &globals->shared;
            if (global.symbol)
                vec_push(list, global);
        }
    }
}

struct globals *globals_create(struct debuginfo *debuginfo, struct types *types)
{
    struct globals *globals = new_object(struct globals);
    globals->debuginfo = debuginfo;
    globals->types = types;
    read_symbols(globals, debuginfo_image(debuginfo), SHT_SYMTAB);
    if (!globals->shared.count && debuginfo_debug_file(debuginfo))
        read_symbols(globals, debuginfo_debug_file(debuginfo), SHT_SYMTAB);
    if (!globals->shared.count)
        read_symbols(globals, debuginfo_image(debuginfo), SHT_DYNSYM);
    ranges_sort(&globals->shared);
    ranges_sort(&globals->thread_local);
    return globals;
}

void globals_destroy(struct globals *globals)
{
    vec_deinit(&globals->shared);
    vec_deinit(&globals->thread_local);
    entry_map_deinit(&globals->entries);
    id_map_deinit(&globals->searched);
    strset_deinit(&globals->names);
    free(globals);
}

static bool fixed_place(Dwarf_Die *variable, uint64_t *key)
{
    Dwarf_Attribute location, entry;
    Dwarf_Op *ops;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &ops, &count) != 0 || !count)
        return false;
    *key = ops->number;
    if (count == 2) {
        *key |= THREAD_LOCAL_BIT;
        return ops[1].atom == DW_OP_form_tls_address || ops[1].atom == DW_OP_GNU_push_tls_address;
    }
    if (ops->atom == DW_OP_addrx || ops->atom == DW_OP_GNU_addr_index)
        return dwarf_getlocation_attr(&location, ops, &entry) == 0 &&
               dwarf_formaddr(&entry, key) == 0;
    return count == 1 && ops->atom == DW_OP_addr;
}

static void search_scope(struct globals *globals, Dwarf_Die *scope, int depth)
{
    die_foreach_child (child, scope) {
        uint64_t key;
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable && fixed_place(&child, &key))
            *entry_map_get(&globals->entries, key, NULL) = child;
        bool may_hold_more = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                             tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
        if (may_hold_more && depth < DIE_DEPTH_LIMIT)
            search_scope(globals, &child, depth + 1);
    }
}

static void search_unit(struct globals *globals, Dwarf_Die *unit)
{
    bool is_new;
    id_map_get(&globals->searched, (uintptr_t)unit->addr, &is_new);
    if (is_new)
        search_scope(globals, unit, 0);
}

static void search_all(struct globals *globals, Dwarf *dwarf)
{
    globals->has_searched_all = true;
    Dwarf_Die top;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
        if (!top.addr || dwarf_dieoffset(&top) > MOST_BYTES_SEARCHED)
            return;
        search_unit(globals, &top);
    }
}

static Dwarf_Die *find_entry(struct globals *globals, uint64_t key, uint64_t code)
{
    Dwarf_Die function, unit;
    if (!entry_map_find(&globals->entries, key) &&
        debuginfo_function_entry(globals->debuginfo, code, &function) &&
        dwarf_diecu(&function, &unit, NULL, NULL))
        search_unit(globals, &unit);
    Dwarf *dwarf = debuginfo_dwarf(globals->debuginfo);
    if (!entry_map_find(&globals->entries, key) && !globals->has_searched_all && dwarf)
        search_all(globals, dwarf);
    return entry_map_find(&globals->entries, key);
}

static const struct global *describe(struct globals *globals, struct global *global, uint64_t code)
{
    if (!global || global->is_described)
        return global;
    global->is_described = true;
    uint64_t key = global->range.start | (global->is_thread_local ? THREAD_LOCAL_BIT : 0);
    Dwarf_Die *entry = globals->types ? find_entry(globals, key, code) : NULL;
    const char *name = entry ? die_string(entry, DW_AT_name) : NULL;
    AUTO_FREE char *demangled = demangle(global->symbol);
    global->name =
        strset_intern(&globals->names, name && !is_mangled(global->symbol) ? name : demangled);
    global->type = entry ? types_of(globals->types, entry) : NULL;
    return global;
}

const struct global *globals_find(struct globals *globals, uint64_t address, uint64_t code)
{
    return describe(globals, ranges_find(&globals->shared, address), code);
}

const struct global *globals_find_thread_local(struct globals *globals, uint64_t address,
                                               uint64_t code)
{
    return describe(globals, ranges_find(&globals->thread_local, address), code);
}

// An executable's block ends at the thread pointer. The layout omits segments that are all zeros.
uint64_t globals_thread_address(const struct globals *globals, int64_t distance)
{
    const struct image *image = debuginfo_image(globals->debuginfo);
    GElf_Phdr segment;
    for (int i = 0; image_entry(image) && gelf_getphdr(image_elf(image), i, &segment); i++) {
        if (segment.p_type == PT_TLS)
            return roundup(segment.p_memsz, segment.p_align ?: 1) + (uint64_t)distance;
    }
    return UINT64_MAX;
}

struct address_range image_extent(const struct image *image)
{
    struct address_range extent = { UINT64_MAX, 0 };
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image_elf(image), i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            extent.start = MIN(extent.start, segment.p_vaddr);
            extent.end = MAX(extent.end, segment.p_vaddr + segment.p_memsz);
        }
    }
    return extent;
}
