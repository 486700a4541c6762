#include "x86/jump_trace.h"

#include "x86/operands.h"

// Fuel is counted in instructions passed over. Decoding one costs about as much as 50 of those.
#define FUEL_PER_INSN 256
#define FUEL_PER_JUMP 4096
#define FUEL_PER_DECODE 50
#define DEPTH_LIMIT 8
#define WRITER_LIMIT 8
#define BOUNDS_CHECK_REACH 24
#define TABLE_COUNT_LIMIT 65536

// In `writes`, above the general registers.
#define WRITES_STACK_SLOT (1U << 16)
#define WRITES_KNOWN (1U << 17)

// A value, as the sum of a constant, perhaps a table's entry, and perhaps something unknown.
struct value {
    uint64_t constant;
    uint64_t table; // or 0
    uint32_t load;  // the instruction that reads the table
    uint8_t entry_size;
    bool has_unknown;
};

struct writers {
    uint32_t insns[WRITER_LIMIT];
    size_t count;
};

static const struct value unknown = { .has_unknown = true };

void jump_tracer_init(struct jump_tracer *tracer, const struct x86_cfg *cfg)
{
    *tracer = (struct jump_tracer){
        .cfg = cfg,
        .writes = new_array(uint32_t, cfg->insns.count),
        .fuel = (int64_t)cfg->insns.count * FUEL_PER_INSN,
    };
}

void jump_tracer_deinit(struct jump_tracer *tracer)
{
    free(tracer->writes);
    vec_deinit(&tracer->visits);
    vec_deinit(&tracer->queue);
}

static bool decode(struct jump_tracer *tracer, uint32_t index, struct x86_insn *insn)
{
    tracer->fuel -= FUEL_PER_DECODE;
    return x86_cfg_decode(tracer->cfg, index, insn);
}

static uint32_t writes_of(struct jump_tracer *tracer, uint32_t index)
{
    uint32_t *writes = &tracer->writes[index];
    if (*writes)
        return *writes;
    *writes = WRITES_KNOWN;
    struct x86_insn insn;
    if (!x86_cfg_decode(tracer->cfg, index, &insn))
        return *writes;
    *writes |= (uint32_t)(x86_written_registers(&insn) & X86_ALL_GPRS);
    if (x86_is_stack_slot(&insn.operands[0]) && x86_operand_is_written(&insn.operands[0]))
        *writes |= WRITES_STACK_SLOT;
    return *writes;
}

// `place` is a general register or a stack slot.
static bool writes_place(struct jump_tracer *tracer, uint32_t index,
                         const ZydisDecodedOperand *place)
{
    uint32_t writes = writes_of(tracer, index);
    if (place->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return writes & x86_reg_bit(place->reg.value) & X86_ALL_GPRS;
    struct x86_insn insn;
    return (writes & WRITES_STACK_SLOT) && decode(tracer, index, &insn) &&
           x86_same_place(&insn.operands[0], place);
}

// Looks back from `end` in a block, and queues its predecessors if it leaves `place` alone.
static void search_block(struct jump_tracer *tracer, const struct x86_block *block, uint32_t end,
                         const ZydisDecodedOperand *place, struct writers *writers)
{
    for (uint32_t i = end; i-- > block->first_insn; tracer->fuel--) {
        if (writes_place(tracer, i, place)) {
            writers->insns[writers->count++] = i;
            return;
        }
    }
    tracer->fuel -= block->predecessors.count;
    x86_foreach_edge (from, &block->predecessors) {
        if (tracer->visits.items[*from] != tracer->search)
            vec_push(&tracer->queue, *from);
        tracer->visits.items[*from] = tracer->search;
    }
}

// The nearest instructions whose write to `place` can reach the instruction `at`.
static struct writers find_writers(struct jump_tracer *tracer, uint32_t at,
                                   const ZydisDecodedOperand *place)
{
    const struct x86_block *blocks = tracer->cfg->blocks.items;
    struct writers writers = { 0 };
    tracer->search++;
    tracer->queue.count = 0;
    search_block(tracer, &blocks[tracer->cfg->insns.items[at].block], at, place, &writers);
    for (size_t i = 0; i < tracer->queue.count && writers.count < WRITER_LIMIT && tracer->fuel > 0;
         i++) {
        const struct x86_block *block = &blocks[tracer->queue.items[i]];
        search_block(tracer, block, x86_block_end(block), place, &writers);
    }
    return writers;
}

static struct value sum(struct value a, struct value b)
{
    if (a.table && b.table)
        return unknown;
    struct value total = a.table ? a : b;
    total.constant = a.constant + b.constant;
    total.has_unknown = a.has_unknown || b.has_unknown;
    return total;
}

static ZydisDecodedOperand register_operand(ZydisRegister reg)
{
    return (ZydisDecodedOperand){ .type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = reg };
}

static struct value value_written(struct jump_tracer *tracer, uint32_t at, int depth);

// A table's address is the same on every path, and the graph may still have false edges or lack
// true ones. So the first writer that gives a known value is believed.
static struct value value_in_place(struct jump_tracer *tracer, uint32_t at,
                                   ZydisDecodedOperand place, int depth)
{
    if (depth >= DEPTH_LIMIT || tracer->fuel <= 0)
        return unknown;
    struct writers writers = find_writers(tracer, at, &place);
    struct value value = unknown;
    for (size_t i = 0; i < writers.count && value.has_unknown; i++)
        value = value_written(tracer, writers.insns[i], depth + 1);
    return value.has_unknown && writers.count > 1 ? unknown : value;
}

static struct value address_of(struct jump_tracer *tracer, uint32_t at, const struct x86_insn *insn,
                               const ZydisDecodedOperand *memory, int depth)
{
    struct value address = { .constant = (uint64_t)memory->mem.disp.value };
    if (x86_fixed_address(insn, memory, &address.constant))
        return address;
    if (memory->mem.base)
        address =
            sum(address, value_in_place(tracer, at, register_operand(memory->mem.base), depth));
    if (memory->mem.index && memory->mem.scale == 1)
        return sum(address, value_in_place(tracer, at, register_operand(memory->mem.index), depth));
    return memory->mem.index ? sum(address, unknown) : address;
}

static struct value value_of(struct jump_tracer *tracer, uint32_t at, const struct x86_insn *insn,
                             const ZydisDecodedOperand *operand, int depth)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct value){ .constant = operand->imm.value.u };
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER || x86_is_stack_slot(operand))
        return value_in_place(tracer, at, *operand, depth);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || (operand->size != 32 && operand->size != 64))
        return unknown;

    struct value address = address_of(tracer, at, insn, operand, depth);
    size_t size;
    const struct x86_program *program = &tracer->cfg->program;
    // The start of a PIE is readable, but an offset that small is that of a field.
    if (!address.has_unknown || address.table || address.constant < KIB ||
        !program->bytes_at(program->context, address.constant, &size))
        return unknown;
    return (struct value){ .table = address.constant,
                           .load = at,
                           .entry_size = (uint8_t)(operand->size / 8) };
}

static struct value value_written(struct jump_tracer *tracer, uint32_t at, int depth)
{
    struct x86_insn insn;
    if (!decode(tracer, at, &insn))
        return unknown;
    const ZydisDecodedOperand *source = &insn.operands[1];
    if (x86_is_integer_copy(&insn))
        return value_of(tracer, at, &insn, source, depth);
    if (insn.info.mnemonic == ZYDIS_MNEMONIC_LEA)
        return address_of(tracer, at, &insn, source, depth);
    if (insn.info.mnemonic == ZYDIS_MNEMONIC_ADD)
        return sum(value_of(tracer, at, &insn, &insn.operands[0], depth),
                   value_of(tracer, at, &insn, source, depth));
    return unknown;
}

// The instruction that always runs just before this one, or X86_NONE.
static uint32_t sole_predecessor(const struct x86_cfg *cfg, uint32_t index)
{
    const struct x86_block *block = &cfg->blocks.items[cfg->insns.items[index].block];
    if (index > block->first_insn)
        return index - 1;
    if (block->predecessors.count != 1)
        return X86_NONE;
    const struct x86_block *from = &cfg->blocks.items[block->predecessors.items[0]];
    return from->insn_count ? x86_block_end(from) - 1 : X86_NONE;
}

enum guard {
    GUARD_NONE,
    GUARD_BELOW,
    GUARD_AT_MOST,
};

// What a branch shows of an unsigned comparison, given the way that it went.
static enum guard guard_of(ZydisMnemonic mnemonic, bool is_taken)
{
    if (mnemonic == (is_taken ? ZYDIS_MNEMONIC_JBE : ZYDIS_MNEMONIC_JNBE))
        return GUARD_AT_MOST;
    return mnemonic == (is_taken ? ZYDIS_MNEMONIC_JB : ZYDIS_MNEMONIC_JNB) ? GUARD_BELOW
                                                                           : GUARD_NONE;
}

static uint32_t count_allowed(const struct x86_insn *compare, enum guard guard)
{
    const ZydisDecodedOperand *limit = &compare->operands[1];
    if (limit->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return 0;
    uint64_t value =
        compare->operands[0].size == 8 ? (uint8_t)limit->imm.value.u : limit->imm.value.u;
    return value < TABLE_COUNT_LIMIT ? (uint32_t)value + (guard == GUARD_AT_MOST) : 0;
}

// Follows the index back from the table's load, through copies, to a comparison that guards it.
static uint32_t find_bound(struct jump_tracer *tracer, uint32_t load)
{
    struct x86_insn insn;
    const ZydisDecodedOperand *entry =
        decode(tracer, load, &insn) ? x86_memory_operand(&insn) : NULL;
    if (!entry || entry->mem.scale != entry->size / 8)
        return 0;
    ZydisDecodedOperand index = register_operand(entry->mem.index);

    enum guard guard = GUARD_NONE;
    uint32_t at = load;
    for (int steps = 0; steps < BOUNDS_CHECK_REACH; steps++) {
        uint32_t next = at;
        at = sole_predecessor(tracer->cfg, at);
        if (at == X86_NONE || !decode(tracer, at, &insn))
            break;
        if (guard && insn.info.mnemonic == ZYDIS_MNEMONIC_CMP &&
            x86_same_place(&insn.operands[0], &index))
            return count_allowed(&insn, guard);
        if (x86_writes_flags(&insn))
            guard = GUARD_NONE;
        if (insn.flow == X86_FLOW_BRANCH && !guard)
            guard = guard_of(insn.info.mnemonic, next != at + 1);
        if (!writes_place(tracer, at, &index))
            continue;
        if (!x86_is_integer_copy(&insn) || insn.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            break;
        index = insn.operands[1];
    }
    return 0;
}

bool jump_tracer_find_table(struct jump_tracer *tracer, uint32_t jump, struct table_use *use)
{
    vec_resize(&tracer->visits, tracer->cfg->blocks.count);
    tracer->fuel = MAX(tracer->fuel, FUEL_PER_JUMP);

    struct x86_insn insn;
    if (!decode(tracer, jump, &insn))
        return false;
    struct value target = value_of(tracer, jump, &insn, &insn.operands[0], 0);
    if (!target.table || target.has_unknown)
        return false;
    *use = (struct table_use){
        .table = target.table,
        .base = target.constant,
        .entry_size = target.entry_size,
        .count = find_bound(tracer, target.load),
    };
    return true;
}
