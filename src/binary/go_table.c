#include "binary/go_table.h"

#include "base/text.h"
#include "binary/layout.h"

// Each begins with the version, then two zeros, the size of an opcode and that of a pointer.
#define HEADER_1_18 "\xf0\xff\xff\xff\0\0\x01\x08"
#define HEADER_1_20 "\xf1\xff\xff\xff\0\0\x01\x08"
#define HEADER_SIZE 8

// Words of the runtime's moduledata.
#define MODULE_TEXT 22
#define MODULE_FUNC_DATA_1_18 38
#define MODULE_FUNC_DATA_1_20 40

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

#define PC_DATA_INLINE_INDEX 2
#define FUNC_DATA_INLINE_TREE 3
#define DEEPEST_INLINING 256

struct go_function {
    struct address_range range;
    const char *name;
    uint32_t sp_values, file_values, line_values, inline_values; // in the table's pc_values
    uint32_t unit;
    uint32_t inline_tree; // from the table's func_data; UINT32_MAX if there is none
    uint8_t flags;
};

static struct cursor at(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

static uint32_t u32_at(struct cursor cursor, uint64_t offset)
{
    cursor = at(cursor, offset);
    return cursor_u32(&cursor);
}

static uint64_t word_at(struct cursor cursor, uint64_t index)
{
    cursor = at(cursor, 8 * index);
    return cursor_u64(&cursor);
}

static const char *string_at(struct cursor cursor, uint64_t offset)
{
    cursor = at(cursor, offset);
    const char *text = cursor_string(&cursor);
    return text[0] ? text : NULL;
}

static struct cursor search_section(const struct section *section, const void *key, size_t size)
{
    const uint8_t *found = section ? memmem(section->bytes, section->size, key, size) : NULL;
    return found ? cursor_over(found, (size_t)(section->bytes + section->size - found))
                 : cursor_over("", 0);
}

// The module begins with the addresses of the table and of its names.
static struct cursor find_module(const struct image *image, uint64_t table, uint64_t names)
{
    uint64_t key[] = { table, names };
    const struct section *section =
        image_section(image, ".go.module") ?: image_section(image, ".noptrdata");
    return search_section(section, key, sizeof key);
}

// Another linker than Go's merges the table into a larger section.
static const struct section *table_section(const struct image *image)
{
    const struct section *own =
        image_section(image, ".gopclntab") ?: image_section(image, ".data.rel.ro.gopclntab");
    if (own || !image_section(image, ".go.buildinfo"))
        return own;
    return image_section(image, ".data.rel.ro");
}

struct go_table go_table_find(const struct image *image)
{
    const struct section *section = table_section(image);
    struct cursor all = search_section(section, HEADER_1_20, HEADER_SIZE);
    struct go_table table = { .image = image, .is_1_20 = all.size };
    if (!all.size)
        all = search_section(section, HEADER_1_18, HEADER_SIZE);
    if (!all.size)
        return table;
    table.names = at(all, word_at(all, 4));
    table.units = at(all, word_at(all, 5));
    table.files = at(all, word_at(all, 6));
    table.pc_values = at(all, word_at(all, 7));
    table.functions = at(all, word_at(all, 8));

    uint64_t address = section->header.sh_addr + (uint64_t)(all.base - section->bytes);
    struct cursor module = find_module(image, address, address + word_at(all, 4));
    table.text = word_at(all, 3) ?: word_at(module, MODULE_TEXT);
    table.func_data =
        word_at(module, table.is_1_20 ? MODULE_FUNC_DATA_1_20 : MODULE_FUNC_DATA_1_18);
    if (table.text)
        table.function_count = (uint32_t)MIN(word_at(all, 1), cursor_left(&table.functions) / 8);
    return table;
}

static uint64_t start_of(const struct go_table *table, uint64_t index)
{
    return table->text + u32_at(table->functions, 8 * index);
}

static struct go_function function_at(const struct go_table *table, uint64_t index)
{
    struct go_function function = { .range = { start_of(table, index),
                                               start_of(table, index + 1) } };
    struct cursor record = at(table->functions, u32_at(table->functions, 8 * index + 4));
    cursor_u32(&record); // its start again
    function.name = string_at(table->names, cursor_u32(&record));
    cursor_take(&record, 8); // its arguments' size, and where it runs deferred calls
    function.sp_values = cursor_u32(&record);
    function.file_values = cursor_u32(&record);
    function.line_values = cursor_u32(&record);
    uint64_t pc_data_count = cursor_u32(&record);
    function.unit = cursor_u32(&record);
    cursor_take(&record, table->is_1_20 ? 5 : 1); // its first line, and its id
    function.flags = cursor_u8(&record);
    unsigned func_data_count = cursor_u16(&record) >> 8;
    if (pc_data_count > PC_DATA_INLINE_INDEX)
        function.inline_values = u32_at(record, 4 * (uint64_t)PC_DATA_INLINE_INDEX);
    function.inline_tree = func_data_count > FUNC_DATA_INLINE_TREE
                               ? u32_at(record, 4 * (pc_data_count + FUNC_DATA_INLINE_TREE))
                               : UINT32_MAX;
    return function;
}

static bool find_function(const struct go_table *table, uint64_t address,
                          struct go_function *function)
{
    if (!table->function_count)
        return false;
    uint64_t low = 0;
    for (uint64_t high = table->function_count; high - low > 1;) {
        uint64_t middle = (low + high) / 2;
        *(start_of(table, middle) <= address ? &low : &high) = middle;
    }
    *function = function_at(table, low);
    return range_holds(function->range, address);
}

// A table of values is a series of steps: a change, zigzag-coded, and the bytes that it holds for.
// Gives -1 where there is no value.
static int64_t value_at(const struct go_table *table, const struct go_function *function,
                        uint32_t values, uint64_t address)
{
    struct cursor steps = at(table->pc_values, values);
    int64_t value = -1;
    for (uint64_t end = function->range.start; values && cursor_left(&steps);) {
        uint32_t change = (uint32_t)cursor_uleb(&steps);
        if (!change && end != function->range.start)
            break;
        value += change & 1 ? -(int64_t)(change / 2) - 1 : change / 2;
        end += cursor_uleb(&steps);
        if (address < end)
            return value;
    }
    return -1;
}

void go_table_symbols(const struct go_table *table, struct code_symbol_vec *symbols)
{
    for (uint32_t i = 0; i < table->function_count; i++) {
        struct go_function function = function_at(table, i);
        if (!function.name || function.range.end <= function.range.start)
            continue;
        vec_push(symbols, (struct code_symbol){ .name = function.name,
                                                .address = function.range.start,
                                                .size = function.range.end - function.range.start,
                                                .section_end = function.range.end,
                                                .binding = STB_GLOBAL });
    }
}

static struct source_line line_at(const struct go_table *table, const struct go_function *function,
                                  uint64_t address)
{
    int64_t file = value_at(table, function, function->file_values, address);
    int64_t line = value_at(table, function, function->line_values, address);
    if (file < 0 || line <= 0)
        return (struct source_line){ 0 };
    uint32_t name = u32_at(table->units, 4 * (function->unit + (uint64_t)file));
    const char *path = string_at(table->files, name);
    return (struct source_line){ .file = path, .line = path ? (unsigned)line : 0 };
}

// An entry of the tree names the function, and an instruction that has the place of its call.
static void add_inlined_calls(const struct go_table *table, const struct go_function *function,
                              uint64_t address, struct inlined_call_vec *calls)
{
    size_t size;
    const uint8_t *tree =
        image_bytes(table->image, table->func_data + function->inline_tree, &size);
    while (tree && calls->count < DEEPEST_INLINING) {
        int64_t index = value_at(table, function, function->inline_values, address);
        if (index < 0)
            break;
        uint64_t name_offset =
            table->is_1_20 ? 16 * (uint64_t)index + 4 : 20 * (uint64_t)index + 12;
        struct cursor entry = at(cursor_over(tree, size), name_offset);
        const char *name = string_at(table->names, cursor_u32(&entry));
        address = function->range.start + cursor_u32(&entry);
        if (entry.failed)
            break;
        vec_push(calls,
                 (struct inlined_call){ name, .call_at = line_at(table, function, address) });
    }
}

bool go_table_place(const struct go_table *table, uint64_t address, struct source_line *line,
                    struct inlined_call_vec *calls)
{
    struct go_function function;
    if (!find_function(table, address, &function))
        return false;
    *line = line_at(table, &function, address);
    calls->count = 0;
    if (table->func_data && function.inline_tree != UINT32_MAX)
        add_inlined_calls(table, &function, address, calls);
    return true;
}

bool go_table_function(const struct go_table *table, uint64_t address,
                       struct source_function *result)
{
    struct go_function function;
    if (!find_function(table, address, &function))
        return false;
    *result = (struct source_function){
        .name = function.name,
        .declared_at = line_at(table, &function, function.range.start),
    };
    return true;
}

bool go_table_frame(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
    struct go_function function;
    if (!find_function(table, address, &function))
        return false;
    int64_t size = value_at(table, &function, function.sp_values, address);
    *frame = (struct go_frame){
        .size = (uint32_t)size,
        // mcall() leaves a goroutine for the scheduler, which then works for none.
        .is_root = (function.flags & FLAG_TOP_FRAME) || text_equal(function.name, "runtime.mcall"),
        .switches_stack = function.flags & FLAG_WRITES_SP,
    };
    return size >= 0;
}
