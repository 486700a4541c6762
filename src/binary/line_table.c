#include "binary/line_table.h"

#include <dwarf.h>

#include "base/file.h"
#include "binary/die.h"
#include "binary/dwarf_file.h"

#define LENGTH_OF_64_BIT_DWARF UINT32_MAX

struct header {
    struct cursor cursor;
    bool is_64_bit;
    struct cursor strings;
    struct cursor line_strings;
};

static uint64_t read_offset(struct header *header)
{
    return header->is_64_bit ? cursor_u64(&header->cursor) : cursor_u32(&header->cursor);
}

static const char *string_at(struct cursor section, uint64_t offset)
{
    cursor_take(&section, offset);
    const char *text = cursor_string(&section);
    return section.failed ? NULL : text;
}

static const char *read_string(struct header *header, uint64_t form)
{
    if (form == DW_FORM_string)
        return cursor_string(&header->cursor);
    if (form == DW_FORM_strp)
        return string_at(header->strings, read_offset(header));
    if (form == DW_FORM_line_strp)
        return string_at(header->line_strings, read_offset(header));
    header->cursor.failed = true;
    return NULL;
}

// Skips a field that is no number.
static uint64_t read_number(struct header *header, uint64_t form)
{
    struct cursor *cursor = &header->cursor;
    switch (form) {
    case DW_FORM_udata:
        return cursor_uleb(cursor);
    case DW_FORM_data1:
        return cursor_u8(cursor);
    case DW_FORM_data2:
        return cursor_u16(cursor);
    case DW_FORM_data4:
        return cursor_u32(cursor);
    case DW_FORM_data8:
        return cursor_u64(cursor);
    case DW_FORM_data16:
        cursor_take(cursor, 16);
        return 0;
    case DW_FORM_block:
        cursor_take(cursor, cursor_uleb(cursor));
        return 0;
    default:
        read_string(header, form);
        return 0;
    }
}

static struct line_file read_entry(struct header *header, struct cursor format, size_t field_count)
{
    struct line_file entry = { 0 };
    for (size_t i = 0; i < field_count; i++) {
        uint64_t content = cursor_uleb(&format);
        uint64_t form = cursor_uleb(&format);
        if (content == DW_LNCT_path)
            entry.name = read_string(header, form);
        else if (content == DW_LNCT_directory_index)
            entry.folder = read_number(header, form);
        else
            read_number(header, form);
    }
    return entry;
}

// In version 5, the lists of folders and of files each begin by describing their own fields.
static void read_described_list(struct line_table *table, struct header *header)
{
    struct cursor *cursor = &header->cursor;
    size_t field_count = cursor_u8(cursor);
    struct cursor format = *cursor;
    for (size_t i = 0; i < 2 * field_count; i++)
        cursor_uleb(cursor);
    for (uint64_t left = cursor_uleb(cursor); left && field_count; left--) {
        struct line_file entry = read_entry(header, format, field_count);
        if (cursor->failed)
            return;
        vec_push(&table->files, entry);
    }
}

static void read_described_lists(struct line_table *table, struct header *header)
{
    read_described_list(table, header);
    vec_foreach (folder, &table->files)
        vec_push(&table->folders, folder->name);
    table->files.count = 0;
    read_described_list(table, header);
    // The first folder is that of the build, which the others are relative to.
    if (table->folders.count) {
        table->build_folder = table->folders.items[0];
        table->folders.items[0] = NULL;
    }
}

// Before version 5, both lists count from 1.
static void read_plain_lists(struct line_table *table, struct cursor *cursor)
{
    vec_push(&table->folders, NULL);
    for (const char *name; *(name = cursor_string(cursor));)
        vec_push(&table->folders, name);
    vec_push(&table->files, (struct line_file){ 0 });
    for (const char *name; *(name = cursor_string(cursor));) {
        vec_push(&table->files, (struct line_file){ name, .folder = cursor_uleb(cursor) });
        cursor_uleb(cursor); // its time
        cursor_uleb(cursor); // its size
    }
}

static struct line_encoding read_encoding(struct cursor *cursor, unsigned version)
{
    struct line_encoding encoding = { .instruction_size = cursor_u8(cursor) };
    if (version >= 4)
        cursor_u8(cursor); // operations in an instruction
    cursor_u8(cursor);     // whether rows start as statements
    encoding.line_base = (int8_t)cursor_u8(cursor);
    encoding.line_range = cursor_u8(cursor);
    encoding.opcode_base = cursor_u8(cursor);
    encoding.operand_counts = cursor_take(cursor, (size_t)encoding.opcode_base - 1);
    return encoding;
}

static void read_header(struct line_table *table, struct header *header)
{
    struct cursor *cursor = &header->cursor;
    uint64_t length = cursor_u32(cursor);
    header->is_64_bit = length == LENGTH_OF_64_BIT_DWARF;
    if (header->is_64_bit)
        length = cursor_u64(cursor);
    if (length > cursor_left(cursor))
        return;
    cursor->size = cursor->offset + length;

    unsigned version = cursor_u16(cursor);
    if (version == 5)
        cursor_take(cursor, 2); // the sizes of an address and a segment selector
    uint64_t header_length = read_offset(header);
    struct cursor program = *cursor;
    cursor_take(&program, header_length);
    table->encoding = read_encoding(cursor, version);
    if (cursor->failed || version < 2 || version > 5 || !table->encoding.line_range)
        return;
    if (version == 5)
        read_described_lists(table, header);
    else
        read_plain_lists(table, cursor);
    if (!cursor->failed)
        table->program = program;
}

void line_table_init(struct line_table *table, Dwarf_Die *unit, struct strset *paths)
{
    *table =
        (struct line_table){ .paths = paths, .build_folder = die_string(unit, DW_AT_comp_dir) };
    uint64_t offset;
    if (!die_number(unit, DW_AT_stmt_list, &offset))
        return;
    Dwarf *dwarf = dwarf_cu_getdwarf(unit->cu);
    struct header header = {
        .cursor = dwarf_file_cursor(dwarf, ".debug_line", offset),
        .strings = dwarf_file_cursor(dwarf, ".debug_str", 0),
        .line_strings = dwarf_file_cursor(dwarf, ".debug_line_str", 0),
    };
    read_header(table, &header);
}

void line_table_deinit(struct line_table *table)
{
    vec_deinit(&table->folders);
    vec_deinit(&table->files);
    vec_deinit(&table->sequences);
    vec_deinit(&table->rows);
}

const char *line_table_file(struct line_table *table, uint64_t number)
{
    if (number >= table->files.count)
        return NULL;
    struct line_file *file = &table->files.items[number];
    if (file->path || !file->name || file->folder >= table->folders.count)
        return file->path;
    AUTO_FREE char *in_build = path_resolve(table->folders.items[file->folder], file->name);
    AUTO_FREE char *path = path_resolve(table->build_folder, in_build);
    file->path = strset_intern(table->paths, path);
    return file->path;
}
