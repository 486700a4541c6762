// Runs the program of a line table to make its rows, and searches them.
#include <dwarf.h>

#include "binary/line_table.h"

// The registers of DWARF's state machine that matter here, and the sequence being made.
struct state {
    uint64_t address;
    uint32_t file;
    uint32_t line;
    uint32_t column;
    uint64_t start;
    size_t first_row;
};

static struct state new_sequence(const struct line_table *table)
{
    return (struct state){ .file = 1, .line = 1, .first_row = table->rows.count };
}

static void add_row(struct line_table *table, struct state *state)
{
    bool is_first = table->rows.count == state->first_row;
    if (is_first)
        state->start = state->address;
    struct line_row row = { (uint32_t)(state->address - state->start), state->file, state->line,
                            state->column };
    struct line_row *last = is_first ? NULL : vec_last(&table->rows);
    // Of the rows at one address, the last describes the instruction there.
    if (last && last->offset == row.offset)
        *last = row;
    else if (!last || last->file != row.file || last->line != row.line ||
             last->column != row.column)
        vec_push(&table->rows, row);
}

static void end_sequence(struct line_table *table, struct state *state, struct address_range code)
{
    struct line_sequence sequence = { { state->start, state->address },
                                      state->first_row,
                                      table->rows.count };
    if (range_holds(code, state->start) && state->start < state->address)
        vec_push(&table->sequences, sequence);
    else
        table->rows.count = state->first_row;
    *state = new_sequence(table);
}

static void run_extended(struct line_table *table, struct state *state, struct address_range code)
{
    size_t size = cursor_uleb(&table->program);
    const uint8_t *bytes = cursor_take(&table->program, size);
    struct cursor operation = cursor_over(bytes, bytes ? size : 0);
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(table, state, code);
    else if (opcode == DW_LNE_set_address)
        state->address = size > 8 ? cursor_u64(&operation) : cursor_u32(&operation);
}

static uint64_t address_advance(const struct line_encoding *encoding, unsigned special_opcode)
{
    uint64_t instructions = (special_opcode - encoding->opcode_base) / encoding->line_range;
    return instructions * encoding->instruction_size;
}

static void run_special(struct line_table *table, struct state *state, uint8_t opcode)
{
    const struct line_encoding *encoding = &table->encoding;
    int line_advance =
        encoding->line_base + (opcode - encoding->opcode_base) % encoding->line_range;
    state->address += address_advance(encoding, opcode);
    state->line += (uint32_t)line_advance;
    add_row(table, state);
}

static void run_standard(struct line_table *table, struct state *state, uint8_t opcode)
{
    struct cursor *program = &table->program;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(table, state);
        break;
    case DW_LNS_advance_pc:
        state->address += cursor_uleb(program) * table->encoding.instruction_size;
        break;
    case DW_LNS_advance_line:
        state->line += (uint32_t)cursor_sleb(program);
        break;
    case DW_LNS_set_file:
        state->file = (uint32_t)cursor_uleb(program);
        break;
    case DW_LNS_set_column:
        state->column = (uint32_t)cursor_uleb(program);
        break;
    case DW_LNS_const_add_pc:
        state->address += address_advance(&table->encoding, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        state->address += cursor_u16(program);
        break;
    default:
        for (unsigned i = 0; i < table->encoding.operand_counts[opcode - 1]; i++)
            cursor_uleb(program);
    }
}

static void run_program(struct line_table *table, struct address_range code)
{
    struct state state = new_sequence(table);
    while (cursor_left(&table->program)) {
        uint8_t opcode = cursor_u8(&table->program);
        if (opcode >= table->encoding.opcode_base)
            run_special(table, &state, opcode);
        else if (opcode == 0)
            run_extended(table, &state, code);
        else
            run_standard(table, &state, opcode);
    }
    ranges_sort(&table->sequences);
}

struct source_line line_table_find(struct line_table *table, struct address_range code,
                                   uint64_t address)
{
    if (cursor_left(&table->program))
        run_program(table, code);
    const struct line_sequence *sequence = ranges_find(&table->sequences, address);
    if (!sequence)
        return (struct source_line){ 0 };

    size_t low = sequence->first_row, high = sequence->end_row;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (table->rows.items[middle].offset <= address - sequence->range.start)
            low = middle;
        else
            high = middle;
    }
    // Line 0 marks code that belongs to no one line. Its file is only left over from before.
    const struct line_row *row = &table->rows.items[low];
    const char *file = row->line ? line_table_file(table, row->file) : NULL;
    return (struct source_line){ file, file ? row->line : 0, row->column };
}
