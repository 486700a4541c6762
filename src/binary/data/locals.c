#include "binary/data/locals.h"

#include <dwarf.h>

#include "binary/cfi_expression.h"

#define MOST_LOCALS 100000
#define DWARF_GPRS 16

struct reader {
    struct types *types;
    struct locals *locals;
    unsigned frame_base; // as in struct local; more than LOCAL_CFA if it is not understood
};

static bool names_gpr(const Dwarf_Op *op, unsigned first_atom, unsigned *gpr)
{
    if (op->atom < first_atom || op->atom >= first_atom + DWARF_GPRS)
        return false;
    *gpr = cfi_register_from_dwarf(op->atom - first_atom);
    return true;
}

static void add_in_register(struct reader *reader, struct local local)
{
    if (local.base < LOCAL_CFA && (local.is_indirect || local.type->kind == TYPE_POINTER))
        vec_push(&reader->locals->in_registers, local);
}

static void add_place(struct reader *reader, struct local local, const Dwarf_Op *ops, size_t count)
{
    if (count == 1 && names_gpr(ops, DW_OP_reg0, &local.base)) {
        add_in_register(reader, local);
        return;
    }
    if (count && ops->atom == DW_OP_fbreg && reader->frame_base <= LOCAL_CFA)
        local.base = reader->frame_base;
    else if (!count || !names_gpr(ops, DW_OP_breg0, &local.base))
        return;
    local.offset = (int64_t)ops->number;
    if (count == 2 && ops[1].atom == DW_OP_stack_value) {
        add_in_register(reader, local);
        return;
    }
    local.is_indirect = count == 2 && ops[1].atom == DW_OP_deref;
    if (count > 1 && !local.is_indirect)
        return;
    if (local.base == LOCAL_CFA || local.base == X86_RSP || local.base == X86_RBP)
        vec_push(&reader->locals->in_memory, local);
    if (!local.is_indirect) {
        local.is_indirect = true;
        add_in_register(reader, local);
    }
}

// An optimiser splits a small structure, such as a slice or an iterator, into its members.
static void add_pieces(struct reader *reader, struct local local, const Dwarf_Op *ops, size_t count)
{
    size_t first = 0;
    uint64_t offset = 0;
    for (size_t i = 0; i <= count; i++) {
        if (i < count ? ops[i].atom != DW_OP_piece : first != 0)
            continue;
        struct local piece = local;
        if (i < count || (count == 1 && ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg31))
            piece.type = types_locate(reader->types, local.type, (int64_t)offset, 0).leaf;
        if (piece.type)
            add_place(reader, piece, ops + first, i - first);
        if (i < count) {
            offset += ops[i].number;
            first = i + 1;
        }
    }
}

// Some names say nothing of the data. rustc gives `iter` to the hidden state of every `for` loop.
static const char *variable_name(struct reader *reader, Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_name);
    if (!name || strcmp(name, "this") == 0 || strcmp(name, "self") == 0 ||
        strcmp(name, "iter") == 0 || strncmp(name, "__", 2) == 0)
        return NULL;
    return strset_intern(&reader->types->strings, name);
}

static void add_throughout(struct reader *reader, struct local local, Dwarf_Die *scope,
                           const Dwarf_Op *ops, size_t count)
{
    Dwarf_Addr base;
    for (ptrdiff_t at = 0;
         (at = dwarf_ranges(scope, at, &base, &local.range.start, &local.range.end)) > 0;)
        add_pieces(reader, local, ops, count);
}

static void read_variable(struct reader *reader, Dwarf_Die *die, Dwarf_Die *scope, bool is_inlined)
{
    Dwarf_Attribute location;
    if (!dwarf_attr(die, DW_AT_location, &location))
        return;
    struct local local = { .name = variable_name(reader, die),
                           .type = types_of(reader->types, die),
                           .is_inlined = is_inlined };
    Dwarf_Addr base;
    Dwarf_Op *ops;
    size_t count;
    for (ptrdiff_t at = 0;
         local.type && (at = dwarf_getlocations(&location, at, &base, &local.range.start,
                                                &local.range.end, &ops, &count)) > 0;) {
        if (local.range.end == UINT64_MAX)
            add_throughout(reader, local, scope, ops, count);
        else
            add_pieces(reader, local, ops, count);
    }
}

static bool has_code(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

// `scope` is the innermost entry around the block that has code.
static void read_block(struct reader *reader, Dwarf_Die *block, Dwarf_Die *scope, bool is_inlined,
                       int depth)
{
    die_foreach_child (child, block) {
        const struct locals *locals = reader->locals;
        if (depth == DIE_DEPTH_LIMIT ||
            locals->in_memory.count + locals->in_registers.count > MOST_LOCALS)
            return;
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            read_variable(reader, &child, scope, is_inlined);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            read_block(reader, &child, has_code(&child) ? &child : scope,
                       is_inlined || tag == DW_TAG_inlined_subroutine, depth + 1);
    }
}

static unsigned frame_base_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    unsigned base = LOCAL_CFA + 1;
    if (!dwarf_attr(function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation(&attribute, &ops, &count) != 0 || count != 1)
        return base;
    names_gpr(ops, DW_OP_reg0, &base);
    return ops->atom == DW_OP_call_frame_cfa ? LOCAL_CFA : base;
}

void locals_read(struct debuginfo *debuginfo, struct types *types, uint64_t address,
                 struct locals *locals)
{
    Dwarf_Die function;
    if (!debuginfo_function_entry(debuginfo, address, &function))
        return;
    struct reader reader = { types, locals, frame_base_of(&function) };
    locals->has_frame_pointer = reader.frame_base == X86_RBP;
    read_block(&reader, &function, &function, false, 0);
}

void locals_deinit(struct locals *locals)
{
    vec_deinit(&locals->in_registers);
    vec_deinit(&locals->in_memory);
}

const struct local *locals_find(const struct locals *locals, uint64_t address,
                                struct frame_bases bases, int64_t place, int64_t *offset)
{
    vec_foreach (local, &locals->in_memory) {
        int64_t base = local->base == LOCAL_CFA ? bases.cfa
                       : local->base == X86_RSP ? bases.sp
                                                : bases.bp;
        if (base == FRAME_BASE_UNKNOWN || !range_holds(local->range, address))
            continue;
        uint64_t distance = (uint64_t)place - (uint64_t)base - (uint64_t)local->offset;
        if (distance < (local->is_indirect ? sizeof(uint64_t) : local->type->size)) {
            *offset = (int64_t)distance;
            return local;
        }
    }
    return NULL;
}
