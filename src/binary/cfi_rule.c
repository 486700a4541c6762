#include "binary/cfi_rule.h"

#include <dwarf.h>

#define DWARF_RSP 7

// A register's rule as libdw gives it. `ops` may point into `room`.
struct column {
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
};

// One row of the CFI table, by DWARF register number.
struct row {
    struct column cfa;
    struct column columns[CFI_IP + 1];
    bool is_signal_frame;
};

static bool read_row(Dwarf_Frame *frame, struct row *row)
{
    if (dwarf_frame_info(frame, NULL, NULL, &row->is_signal_frame) != CFI_IP)
        return false;
    for (int number = 0; number <= CFI_IP; number++) {
        struct column *column = &row->columns[number];
        if (dwarf_frame_register(frame, number, column->room, &column->ops, &column->count) != 0)
            return false;
    }
    return dwarf_frame_cfa(frame, &row->cfa.ops, &row->cfa.count) == 0;
}

// libdw tells "undefined" from "same value" by whether an empty rule has a pointer.
static bool is_undefined(const struct column *column)
{
    return !column->count && column->ops;
}

// How many words below the CFA a register is saved, or 0 if it is found in some other way.
static uint8_t words_below_cfa(const struct column *column)
{
    if (column->count != 2 || column->ops[0].atom != DW_OP_call_frame_cfa ||
        column->ops[1].atom != DW_OP_plus_uconst)
        return 0;
    uint64_t bytes = -column->ops[1].number;
    return bytes % 8 == 0 && bytes / 8 <= UINT8_MAX ? (uint8_t)(bytes / 8) : 0;
}

static bool is_the_cfa(const struct column *column)
{
    return column->count == 2 && column->ops[0].atom == DW_OP_call_frame_cfa &&
           column->ops[1].atom == DW_OP_stack_value;
}

static bool simplify_cfa(const struct column *cfa, struct cfi_rule *rule)
{
    if (cfa->count != 1 || cfa->ops->atom != DW_OP_bregx || cfa->ops->number >= CFI_IP)
        return false;
    rule->cfa_register = cfi_register_from_dwarf(cfa->ops->number);
    rule->cfa_offset = (int32_t)cfa->ops->number2;
    return rule->cfa_offset == (int64_t)cfa->ops->number2;
}

static bool simplify(const struct row *row, struct cfi_rule *rule)
{
    *rule = (struct cfi_rule){ .kind = RULE_SIMPLE };
    if (row->is_signal_frame || !simplify_cfa(&row->cfa, rule) ||
        words_below_cfa(&row->columns[CFI_IP]) != 1)
        return false;
    for (unsigned number = 0; number < CFI_IP; number++) {
        const struct column *column = &row->columns[number];
        if (!column->count || (number == DWARF_RSP && is_the_cfa(column)))
            continue;
        uint8_t gpr = cfi_register_from_dwarf(number);
        if (!words_below_cfa(column) || !(CFI_CALLEE_SAVED >> gpr & 1))
            return false;
        rule->saved[rule->saved_count].gpr = gpr;
        rule->saved[rule->saved_count++].words_below_cfa = words_below_cfa(column);
    }
    return true;
}

static struct expression copy_expression(const struct column *column, struct arena *arena)
{
    if (!column->count)
        return (struct expression){ 0 };
    uint8_t last = column->ops[column->count - 1].atom;
    return (struct expression){
        .ops = arena_copy(arena, column->ops, column->count * sizeof *column->ops),
        .count = column->count - (last == DW_OP_stack_value),
        .is_address = last != DW_OP_stack_value && last != DW_OP_regx,
    };
}

static struct cfi_rule compile_row(const struct row *row, struct arena *arena)
{
    if (is_undefined(&row->columns[CFI_IP]))
        return (struct cfi_rule){ .kind = RULE_ROOT };
    struct cfi_rule rule;
    if (simplify(row, &rule))
        return rule;

    struct general_rule *general = arena_new(arena, struct general_rule);
    general->is_signal_frame = row->is_signal_frame;
    general->cfa = copy_expression(&row->cfa, arena);
    for (unsigned number = 0; number <= CFI_IP; number++) {
        general->registers[cfi_register_from_dwarf(number)] =
            copy_expression(&row->columns[number], arena);
    }
    return (struct cfi_rule){ .kind = RULE_GENERAL, .general = general };
}

bool cfi_rule_compile(Dwarf_CFI *table, uint64_t address, struct arena *arena,
                      struct cfi_rule *rule)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (!table || dwarf_cfi_addrframe(table, address, &frame) != 0)
        return false;
    struct row row;
    *rule = read_row(frame, &row) ? compile_row(&row, arena) : (struct cfi_rule){ 0 };
    return true;
}
