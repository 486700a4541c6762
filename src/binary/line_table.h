// The line table of one DWARF unit, in versions 2 to 5.
//
// libdw's reader merges a unit's sequences by address. Those of functions that the linker
// discarded are left near address 0, where they overlap live code and would give it wrong lines.
// It also keeps four times as much for each row, and reads all rows to give a file's name.
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/strset.h"
#include "binary/debuginfo.h"
#include "binary/ranges.h"

struct line_file {
    const char *name;
    uint64_t folder;
    const char *path; // worked out on first use
};

struct line_row {
    uint32_t offset; // from the start of its sequence
    uint32_t file;
    uint32_t line;
    uint32_t column;
};

struct line_sequence {
    struct address_range range;
    size_t first_row;
    size_t end_row;
};

// How a line program is encoded.
struct line_encoding {
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *operand_counts; // of each standard opcode, from 1
};

struct line_table {
    struct strset *paths;
    const char *build_folder; // or NULL
    struct string_vec folders;
    VEC(struct line_file) files;
    struct line_encoding encoding;
    struct cursor program; // what has yet to be run
    VEC(struct line_sequence) sequences;
    VEC(struct line_row) rows;
};

// Reads the header. A unit with no table, or a damaged one, gets an empty table.
// Paths are kept in `paths`.
void line_table_init(struct line_table *table, Dwarf_Die *unit, struct strset *paths);
void line_table_deinit(struct line_table *table);

// The path of the file with this number, or NULL.
const char *line_table_file(struct line_table *table, uint64_t number);

// The first call reads the rows, and keeps only the sequences that start within `code`.
struct source_line line_table_find(struct line_table *table, struct address_range code,
                                   uint64_t address);
