#include "binary/debuginfo.h"

#include <dwarf.h>

#include "base/file.h"
#include "binary/debug_file.h"
#include "binary/dwarf_file.h"
#include "binary/dwarf_package.h"
#include "binary/go_table.h"
#include "binary/layout.h"
#include "binary/line_table.h"
#include "binary/mapping.h"
#include "binary/mini_debug.h"
#include "binary/remedy.h"
#include "binary/scopes.h"
#include "binary/unit_index.h"

// The pages of a large file that were read once would otherwise add up in payoff's resident size.
#define UNITS_BETWEEN_RELEASES 16

#define ENTRY_CODE_SIZE 288 // that of _start, and of the compiler's start-up code that follows

struct unit {
    Dwarf_Die die; // the skeleton, if the unit is split
    struct line_table *lines;
    bool has_scopes;
    struct unit_scopes scopes;
    struct mapping_guard *dwo_guard;
};

MAP_TYPE(unit_map, uint64_t, struct unit *);
MAP_TYPE(line_table_map, Dwarf_CU *, struct line_table *);
MAP_TYPE(name_map, void *, const char *);

struct debuginfo {
    struct image *image;
    struct image *debug_file;
    struct image *shared_file;
    const struct section *text; // may be NULL
    struct address_range code;  // from its first instruction to its last
    bool wants_variables;
    bool has_sought_dwarf;
    struct dwarf_file *dwarf;
    struct dwarf_file *shared_dwarf;
    bool has_sought_package;
    struct dwarf_package *package;
    struct go_table go;
    struct unit_index index;
    struct unit_map units;             // by offset
    struct line_table_map line_tables; // a split unit shares its skeleton's
    struct name_map names;             // by the address of the entry that declares the function
    struct inlined_call_vec calls;
    struct shortfall shortfall;
    struct strset strings;
    struct arena arena;
};

static struct address_range code_extent(const struct image *image)
{
    struct address_range code = { UINT64_MAX, 0 };
    const struct layout *layout = image_layout(image);
    vec_foreach (section, &layout->sections) {
        if ((section->header.sh_flags & SHF_EXECINSTR) && section->header.sh_addr) {
            code.start = MIN(code.start, section_range(section).start);
            code.end = MAX(code.end, section_range(section).end);
        }
    }
    return code;
}

// The file with the DWARF in it, if either has any.
static struct image *holder(const struct debuginfo *debuginfo)
{
    bool is_separate = debuginfo->debug_file && !dwarf_file_has(debuginfo->image, "info");
    return is_separate ? debuginfo->debug_file : debuginfo->image;
}

struct debuginfo *debuginfo_create(struct image *image)
{
    struct debuginfo *debuginfo = new_object(struct debuginfo);
    struct shortfall *shortfall = &debuginfo->shortfall;
    debuginfo->image = image;
    if (!dwarf_file_has(image, "info") || !image_section(image, ".symtab")) {
        debuginfo->debug_file =
            debug_file_find(image, SEARCH_DISK_AND_SERVERS, &shortfall->rejected_file);
    }
    if (!debuginfo->debug_file && !image_section(image, ".symtab"))
        debuginfo->debug_file = mini_debug_open(image);
    debuginfo->text = image_section(image, ".text");
    debuginfo->code = code_extent(holder(debuginfo));
    debuginfo->go = go_table_find(image);
    shortfall->lacks_dwarf = !dwarf_file_has(holder(debuginfo), "info");
    shortfall->has_go_table = debuginfo->go.function_count;
    shortfall->lacks_symbols =
        !image_section(image, ".symtab") && !image_section(holder(debuginfo), ".symtab");
    return debuginfo;
}

void debuginfo_destroy(struct debuginfo *debuginfo)
{
    if (!debuginfo)
        return;
    vec_foreach (entry, &debuginfo->units) {
        if (entry->value) {
            unit_scopes_deinit(&entry->value->scopes);
            mapping_guard_destroy(entry->value->dwo_guard);
        }
    }
    vec_foreach (entry, &debuginfo->line_tables)
        line_table_deinit(entry->value);
    unit_map_deinit(&debuginfo->units);
    line_table_map_deinit(&debuginfo->line_tables);
    name_map_deinit(&debuginfo->names);
    vec_deinit(&debuginfo->calls);
    unit_index_deinit(&debuginfo->index);
    dwarf_package_destroy(debuginfo->package);
    dwarf_file_destroy(debuginfo->dwarf);
    dwarf_file_destroy(debuginfo->shared_dwarf);
    image_destroy(debuginfo->shared_file);
    image_destroy(debuginfo->debug_file);
    shortfall_deinit(&debuginfo->shortfall);
    strset_deinit(&debuginfo->strings);
    arena_deinit(&debuginfo->arena);
    free(debuginfo);
}

struct image *debuginfo_image(const struct debuginfo *debuginfo)
{
    return debuginfo->image;
}

struct image *debuginfo_debug_file(const struct debuginfo *debuginfo)
{
    return debuginfo->debug_file;
}

char *debuginfo_remedy(struct debuginfo *debuginfo)
{
    return shortfall_remedy(&debuginfo->shortfall, debuginfo->image);
}

static struct error *open_shared_dwarf(struct debuginfo *debuginfo)
{
    TRY(debug_file_find_shared(holder(debuginfo), &debuginfo->shared_file));
    if (!debuginfo->shared_file)
        return NULL;
    TRY(dwarf_file_open(debuginfo->shared_file, DWARF_SOURCES, &debuginfo->shared_dwarf));
    dwarf_setalt(debuginfo->dwarf->dwarf, debuginfo->shared_dwarf->dwarf);
    return NULL;
}

static bool has_dwarf(struct debuginfo *debuginfo)
{
    struct shortfall *shortfall = &debuginfo->shortfall;
    if (debuginfo->has_sought_dwarf || shortfall->lacks_dwarf)
        return debuginfo->dwarf;
    debuginfo->has_sought_dwarf = true;
    enum dwarf_job job = debuginfo->wants_variables ? DWARF_VARIABLES : DWARF_SOURCES;
    shortfall->unreadable = dwarf_file_open(holder(debuginfo), job, &debuginfo->dwarf);
    if (shortfall->unreadable)
        return false;
    shortfall->shared_file = open_shared_dwarf(debuginfo);
    unit_index_init(&debuginfo->index, debuginfo->dwarf->dwarf, debuginfo->code);
    return true;
}

// The table that file numbers in this unit refer to.
static struct line_table *lines_of(struct debuginfo *debuginfo, Dwarf_CU *unit)
{
    struct line_table **table = line_table_map_get(&debuginfo->line_tables, unit, NULL);
    if (!*table) {
        *table = arena_new(&debuginfo->arena, struct line_table);
        Dwarf_Die die;
        if (dwarf_cu_die(unit, &die, NULL, NULL, NULL, NULL, NULL, NULL))
            line_table_init(*table, &die, &debuginfo->strings);
    }
    return *table;
}

static struct unit *load_unit(struct debuginfo *debuginfo, uint64_t offset)
{
    Dwarf_Die die;
    if (!unit_index_die(&debuginfo->index, offset, &die)) {
        if (!debuginfo->shortfall.unreadable)
            debuginfo->shortfall.unreadable = error_new("a unit is damaged");
        return NULL;
    }
    if (debuginfo->units.count % UNITS_BETWEEN_RELEASES == 1)
        image_release_pages(holder(debuginfo));
    struct unit *unit = arena_new(&debuginfo->arena, struct unit);
    unit->die = die;
    unit->lines = lines_of(debuginfo, die.cu);
    return unit;
}

static struct unit *unit_at(struct debuginfo *debuginfo, uint64_t address)
{
    uint64_t offset;
    if (!has_dwarf(debuginfo) || !unit_index_find(&debuginfo->index, address, &offset))
        return NULL;
    bool is_new;
    struct unit **unit = unit_map_get(&debuginfo->units, offset, &is_new);
    if (is_new)
        *unit = load_unit(debuginfo, offset);
    return *unit;
}

static void note_missing_dwo(struct debuginfo *debuginfo, Dwarf_Die *skeleton)
{
    const char *name =
        die_string(skeleton, DW_AT_dwo_name) ?: die_string(skeleton, DW_AT_GNU_dwo_name);
    AUTO_FREE char *path = path_resolve(die_string(skeleton, DW_AT_comp_dir), name ?: ".dwo");
    vec_push(&debuginfo->shortfall.missing_dwos, strset_intern(&debuginfo->strings, path));
}

static bool find_in_package(struct debuginfo *debuginfo, Dwarf_Die *skeleton, Dwarf_Die *split)
{
    if (!debuginfo->has_sought_package) {
        debuginfo->has_sought_package = true;
        debuginfo->package =
            dwarf_package_open(debuginfo->image) ?: dwarf_package_open(holder(debuginfo));
    }
    return debuginfo->package && dwarf_package_unit(debuginfo->package, skeleton, split);
}

// libdw finds the file, and maps it.
static bool find_in_dwo(struct unit *unit, Dwarf_Die *split)
{
    if (dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, split, NULL, NULL, NULL) != 0 || !split->cu)
        return false;
    size_t size;
    const char *bytes = elf_rawfile(dwarf_getelf(dwarf_cu_getdwarf(split->cu)), &size);
    if (bytes)
        unit->dwo_guard = mapping_guard_create(bytes, size);
    return true;
}

// Moves the scopes of a skeleton to its split unit.
static void open_split_unit(struct debuginfo *debuginfo, struct unit *unit)
{
    uint8_t type = 0;
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type != DW_UT_skeleton)
        return;
    Dwarf_Die split;
    if (!find_in_dwo(unit, &split) && !find_in_package(debuginfo, &unit->die, &split)) {
        note_missing_dwo(debuginfo, &unit->die);
        return;
    }
    unit->scopes.unit = split;
    *line_table_map_get(&debuginfo->line_tables, split.cu, NULL) = unit->lines;
}

static struct unit_scopes *scopes_of(struct debuginfo *debuginfo, struct unit *unit)
{
    if (!unit->has_scopes) {
        unit->has_scopes = true;
        unit->scopes = (struct unit_scopes){ .unit = unit->die, .code = debuginfo->code };
        open_split_unit(debuginfo, unit);
    }
    return &unit->scopes;
}

static const char *name_of(struct debuginfo *debuginfo, Dwarf_Die *function)
{
    bool is_new;
    const char **name = name_map_get(&debuginfo->names, die_origin(function).addr, &is_new);
    if (is_new) {
        AUTO_FREE char *made = die_function_name(function);
        *name = strset_intern(&debuginfo->strings, made);
    }
    return *name;
}

static struct source_line line_attribute(struct debuginfo *debuginfo, Dwarf_Die *die,
                                         unsigned file_attribute, unsigned line_attribute)
{
    Dwarf_Attribute attribute;
    uint64_t number, line;
    if (dwarf_formudata(dwarf_attr_integrate(die, file_attribute, &attribute), &number) != 0 ||
        !die_number(die, line_attribute, &line) || !line)
        return (struct source_line){ 0 };
    const char *file = line_table_file(lines_of(debuginfo, attribute.cu), number);
    return (struct source_line){ .file = file, .line = file ? (unsigned)line : 0 };
}

static struct inlined_call describe_call(struct debuginfo *debuginfo, struct inline_scope *scope)
{
    if (!scope->is_described) {
        scope->is_described = true;
        scope->call.name = name_of(debuginfo, &scope->die);
        scope->call.result = die_result(&scope->die);
        scope->call.call_at =
            line_attribute(debuginfo, &scope->die, DW_AT_call_file, DW_AT_call_line);
        uint64_t column;
        if (die_number(&scope->die, DW_AT_call_column, &column))
            scope->call.call_at.column = (unsigned)column;
    }
    return scope->call;
}

// No flag would give lines to the PLT or to the entry code.
static bool could_have_lines(const struct debuginfo *debuginfo, uint64_t address)
{
    return debuginfo->text && range_holds(section_range(debuginfo->text), address) &&
           address - image_entry(debuginfo->image) >= ENTRY_CODE_SIZE;
}

struct source_place debuginfo_place(struct debuginfo *debuginfo, uint64_t address)
{
    struct source_line line;
    if (go_table_place(&debuginfo->go, address, &line, &debuginfo->calls)) {
        debuginfo->shortfall.places_found++;
        return (struct source_place){ line, debuginfo->calls.count, debuginfo->calls.items };
    }
    struct unit *unit = unit_at(debuginfo, address);
    if (!unit) {
        debuginfo->shortfall.places_missed += could_have_lines(debuginfo, address);
        return (struct source_place){ 0 };
    }
    debuginfo->shortfall.places_found++;
    struct unit_scopes *scopes = scopes_of(debuginfo, unit);
    struct function_scope *function = scopes_find_function(scopes, address);
    debuginfo->calls.count = 0;
    size_t at = function ? scopes_find_inline(scopes, function, address) : NO_SCOPE;
    for (; at != NO_SCOPE; at = function->inlines.items[at].parent)
        vec_push(&debuginfo->calls, describe_call(debuginfo, &function->inlines.items[at]));
    return (struct source_place){
        .at = line_table_find(unit->lines, debuginfo->code, address),
        .inline_count = debuginfo->calls.count,
        .inlines = debuginfo->calls.items,
    };
}

struct source_function debuginfo_function(struct debuginfo *debuginfo, uint64_t address)
{
    struct unit *unit = unit_at(debuginfo, address);
    struct source_function found = { 0 };
    if (!unit) {
        go_table_function(&debuginfo->go, address, &found);
        return found;
    }
    struct unit_scopes *scopes = scopes_of(debuginfo, unit);
    found.producer = strset_intern(&debuginfo->strings, die_string(&scopes->unit, DW_AT_producer));
    found.language = die_language(&scopes->unit);
    struct function_scope *function = scopes_find_function(scopes, address);
    if (function) {
        // After LTO, one unit holds the code of functions from many languages.
        Dwarf_Die origin = die_origin(&function->die);
        found.language = die_language(&origin) ?: found.language;
        found.name = name_of(debuginfo, &function->die);
        const char *arguments = strchr(die_string(&function->die, DW_AT_name) ?: "", '<');
        found.type_arguments = strset_intern(&debuginfo->strings, arguments);
        found.is_async_body = die_is_async_body(&function->die);
        found.result = die_result(&function->die);
        found.declared_at =
            line_attribute(debuginfo, &function->die, DW_AT_decl_file, DW_AT_decl_line);
    }
    return found;
}

void debuginfo_want_variables(struct debuginfo *debuginfo)
{
    debuginfo->wants_variables = true;
}

bool debuginfo_function_entry(struct debuginfo *debuginfo, uint64_t address, Dwarf_Die *entry)
{
    struct unit *unit = unit_at(debuginfo, address);
    struct function_scope *function =
        unit ? scopes_find_function(scopes_of(debuginfo, unit), address) : NULL;
    if (function)
        *entry = function->die;
    return function;
}

Dwarf *debuginfo_dwarf(struct debuginfo *debuginfo)
{
    return has_dwarf(debuginfo) ? debuginfo->dwarf->dwarf : NULL;
}
