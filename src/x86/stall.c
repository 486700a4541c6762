#include "x86/stall.h"

#include "x86/operands.h"

// Each way into a block costs a decoding, and with more than this they are seldom told apart.
#define PREDECESSOR_LIMIT 16

// When the registers were sampled, relative to the instruction in question.
enum moment {
    BEFORE,
    AFTER,
};

// The low four bits of a conditional jump's opcode name a test and whether to negate it.
static bool condition_holds(uint8_t opcode, uint64_t flags)
{
    bool overflow = flags & ZYDIS_CPUFLAG_OF;
    bool carry = flags & ZYDIS_CPUFLAG_CF;
    bool zero = flags & ZYDIS_CPUFLAG_ZF;
    bool sign = flags & ZYDIS_CPUFLAG_SF;
    bool parity = flags & ZYDIS_CPUFLAG_PF;
    bool less = sign != overflow;
    const bool tests[] = { overflow, carry, zero, carry || zero, sign, parity, less, less || zero };
    return tests[(opcode >> 1) & 7] != (opcode & 1);
}

// Not loop, jrcxz or xbegin.
static bool branches_on_flags(const struct x86_insn *insn)
{
    uint8_t row = insn->info.opcode & 0xf0;
    return insn->flow == X86_FLOW_BRANCH && (row == 0x70 || row == 0x80);
}

// Whether the registers allow that control has just come from the instruction `from`.
static bool may_come_from(const struct x86_cfg *cfg, uint32_t from, uint64_t address,
                          const struct x86_regs *regs)
{
    struct x86_insn insn;
    if (!regs || cfg->insns.items[from].flow == X86_FLOW_NEXT || !x86_cfg_decode(cfg, from, &insn))
        return true;
    if (branches_on_flags(&insn)) {
        bool is_taken = condition_holds(insn.info.opcode, regs->flags);
        return address == (is_taken ? insn.target : insn.address + insn.info.length);
    }
    if (insn.flow == X86_FLOW_INDIRECT_JUMP && insn.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
        return regs->gpr[x86_gpr_of(insn.operands[0].reg.value)] == regs->ip;
    return true;
}

struct candidates {
    uint32_t count;
    uint32_t last; // an instruction, or X86_NONE for a dispatch block or the function's caller
};

static void add_candidate(struct candidates *candidates, uint32_t insn)
{
    candidates->count++;
    candidates->last = insn;
}

// The instruction that ran before the first of a block, or X86_NONE if there is no telling.
static uint32_t way_into_block(const struct x86_loops *loops, uint32_t index,
                               const struct x86_regs *regs)
{
    const struct x86_cfg *cfg = loops->cfg;
    const struct x86_block *block = &cfg->blocks.items[index];
    if (block->predecessors.count > PREDECESSOR_LIMIT)
        return X86_NONE;
    uint64_t address = cfg->insns.items[block->first_insn].address;
    uint32_t loop = loops->block_loops[index];

    struct candidates inside = { .last = X86_NONE };
    struct candidates outside = { .count = index == cfg->entry, .last = X86_NONE };
    x86_foreach_edge (from, &block->predecessors) {
        const struct x86_block *source = &cfg->blocks.items[*from];
        uint32_t last = source->insn_count ? x86_block_end(source) - 1 : X86_NONE;
        if (last == X86_NONE || may_come_from(cfg, last, address, regs))
            add_candidate(x86_loop_contains(loops, loop, *from) ? &inside : &outside, last);
    }
    struct candidates likely = inside.count ? inside : outside;
    return likely.count == 1 ? likely.last : X86_NONE;
}

static bool starts_block(const struct x86_cfg *cfg, uint32_t index)
{
    return cfg->blocks.items[cfg->insns.items[index].block].first_insn == index;
}

// Whether the address of one access stands for the instruction.
static bool has_plain_address(const struct x86_insn *insn, const ZydisDecodedOperand *memory)
{
    if (memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB || x86_is_thread_local(memory))
        return false;
    // A bit test reaches past its operand by as many bits as a register says.
    if (insn->info.meta.category == ZYDIS_CATEGORY_BITBYTE && insn->info.operand_count_visible == 2)
        return insn->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (insn->info.meta.category == ZYDIS_CATEGORY_STRINGOP)
        return insn->operands[0].type != insn->operands[1].type; // not movs or cmps
    return insn->info.mnemonic != ZYDIS_MNEMONIC_XLAT;
}

// For the hidden operand of push, pop, call and ret.
static uint64_t stack_address(const ZydisDecodedOperand *memory, const struct x86_regs *regs,
                              enum moment moment)
{
    bool is_below = x86_operand_is_written(memory) == (moment == BEFORE);
    return regs->gpr[X86_RSP] - (is_below ? memory->size / 8U : 0);
}

static uint64_t value_of(const struct x86_regs *regs, ZydisRegister reg)
{
    enum x86_gpr gpr = x86_gpr_of(reg);
    return gpr == X86_GPR_COUNT ? 0 : regs->gpr[gpr];
}

static bool find_data_address(const struct x86_insn *insn, const struct x86_regs *regs,
                              uint64_t load_bias, enum moment moment, uint64_t *address)
{
    const ZydisDecodedOperand *memory = x86_memory_operand(insn);
    if (!memory || !has_plain_address(insn, memory))
        return false;
    if (memory->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
        memory->mem.base == ZYDIS_REGISTER_RSP) {
        *address = stack_address(memory, regs, moment);
        return true;
    }
    x86_reg_set needed = x86_reg_bit(memory->mem.base) | x86_reg_bit(memory->mem.index);
    if (moment == AFTER && (x86_written_registers(insn) & needed))
        return false;

    *address = value_of(regs, memory->mem.base) + (uint64_t)memory->mem.disp.value +
               value_of(regs, memory->mem.index) * memory->mem.scale;
    if (memory->mem.base == ZYDIS_REGISTER_RIP || memory->mem.base == ZYDIS_REGISTER_EIP)
        *address += insn->address + insn->info.length + load_bias;
    if (insn->info.address_width == 32)
        *address = (uint32_t)*address;
    return true;
}

static struct x86_stall charge(const struct x86_insn *culprit, uint64_t sampled,
                               const struct x86_regs *regs, enum moment moment)
{
    struct x86_stall stall = { .address = culprit->address };
    stall.has_data_address =
        regs && find_data_address(culprit, regs, regs->ip - sampled, moment, &stall.data_address);
    return stall;
}

static uint32_t insn_starting_at(const struct x86_cfg *cfg, uint64_t address)
{
    uint32_t index = x86_cfg_insn_at(cfg, address);
    return index != X86_NONE && cfg->insns.items[index].address == address ? index : X86_NONE;
}

// A repeated string instruction is interrupted between its steps, with the address left on it.
static bool is_repeating(const struct x86_insn *insn, const struct x86_regs *regs)
{
    bool has_prefix = insn->info.attributes &
                      (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    return has_prefix && (!regs || regs->gpr[X86_RCX]);
}

struct x86_stall x86_find_stall(const struct x86_loops *loops, uint64_t address,
                                const struct x86_regs *regs)
{
    const struct x86_cfg *cfg = loops->cfg;
    const struct x86_stall stay = { .address = address };
    uint32_t sampled = insn_starting_at(cfg, address);
    if (sampled == X86_NONE)
        return stay;
    struct x86_insn insn;
    if (x86_cfg_decode(cfg, sampled, &insn) && is_repeating(&insn, regs))
        return charge(&insn, address, regs, BEFORE);

    uint32_t culprit = starts_block(cfg, sampled)
                           ? way_into_block(loops, cfg->insns.items[sampled].block, regs)
                           : sampled - 1;
    if (culprit == X86_NONE || !x86_cfg_decode(cfg, culprit, &insn) || x86_flow_is_call(insn.flow))
        return stay;

    struct x86_insn compare;
    bool is_fused = branches_on_flags(&insn) && !starts_block(cfg, culprit) &&
                    x86_cfg_decode(cfg, culprit - 1, &compare) && x86_can_fuse(&compare);
    return charge(is_fused ? &compare : &insn, address, regs, AFTER);
}

struct x86_stall x86_find_kernel_entry(const struct x86_cfg *cfg, uint64_t address,
                                       const struct x86_regs *regs)
{
    // Found by its last byte, since it may be the last instruction of the function.
    uint32_t before = x86_cfg_insn_at(cfg, address - 1);
    if (before != X86_NONE) {
        const struct x86_cfg_insn *call = &cfg->insns.items[before];
        if (call->mnemonic == ZYDIS_MNEMONIC_SYSCALL && call->address + call->length == address)
            return (struct x86_stall){ .address = call->address };
    }

    uint32_t faulted = insn_starting_at(cfg, address);
    struct x86_insn insn;
    if (faulted == X86_NONE || !x86_cfg_decode(cfg, faulted, &insn))
        return (struct x86_stall){ .address = address };
    return charge(&insn, address, regs, BEFORE);
}
