#include "analyze/advice/effort.h"

#include "x86/operands.h"
#include "x86/traits.h"

static bool mixes_bits(const struct x86_insn *insn)
{
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
    case ZYDIS_MNEMONIC_ROL:
    case ZYDIS_MNEMONIC_ROR:
        return !x86_is_zero_idiom(insn);
    default:
        return false;
    }
}

// Integer additions and left shifts are mostly for counts and addresses.
static bool is_work(const struct x86_insn *insn, const struct x86_traits *traits)
{
    const ZydisDecodedOperand *memory = x86_memory_operand(insn);
    if (memory && memory->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN && !traits->is_stack_slot)
        return !traits->is_call;
    if (traits->is_float || traits->is_packed)
        return traits->operation != X86_OP_MOVE && !x86_is_zero_idiom(insn);
    return mixes_bits(insn) ||
           (x86_is_arithmetic(traits->operation) && traits->operation != X86_OP_ADD);
}

// Addresses are 64 bits wide, and counts step by constants. A choice needs a comparison too.
static unsigned count_sums(const struct x86_insn *insn, const struct x86_traits *traits)
{
    if (insn->info.meta.category == ZYDIS_CATEGORY_CMOV)
        return 2;
    return traits->operation == X86_OP_ADD && insn->info.operand_width < 64 &&
           insn->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

static bool only_shuffles(const struct x86_insn *insn, const struct x86_traits *traits)
{
    ZydisMnemonic mnemonic = insn->info.mnemonic;
    if (traits->is_call || insn->flow == X86_FLOW_RETURN || mnemonic == ZYDIS_MNEMONIC_PUSH ||
        mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
        x86_operand_is_register(&insn->operands[0], ZYDIS_REGISTER_RSP))
        return true;
    return traits->operation == X86_OP_MOVE && insn->info.meta.category != ZYDIS_CATEGORY_CMOV &&
           (traits->is_stack_slot || !x86_memory_operand(insn));
}

struct effort effort_of_block(const struct evidence *evidence, const struct stored_code *code,
                              const struct x86_block *block)
{
    struct effort effort = { .all = block->insn_count };
    for (uint32_t i = block->first_insn; i < x86_block_end(block); i++) {
        double time = evidence_time_at(evidence, code, i);
        effort.time += time;
        struct x86_insn insn;
        if (!x86_cfg_decode(code->cfg, i, &insn))
            continue;
        struct x86_traits traits = x86_traits_of(&insn);
        if (is_work(&insn, &traits))
            effort.work++;
        else
            effort.sums += count_sums(&insn, &traits);
        effort.shuffling += only_shuffles(&insn, &traits);
        effort.branches += insn.flow == X86_FLOW_BRANCH;
        if (traits.operation == X86_OP_DIVIDE || traits.operation == X86_OP_SQRT)
            effort.dividing += time;
    }
    return effort;
}

static uint32_t loop_of(const struct stored_code *code, uint32_t index)
{
    uint32_t frame = stored_code_frame_at(code, code->cfg->insns.items[index].address);
    return code->run->frames.items[frame].loop;
}

void effort_add_loop(struct effort *effort, const struct evidence *evidence,
                     const struct stored_code *code, uint32_t loop, double times)
{
    vec_foreach (block, &code->cfg->blocks) {
        if (!block->insn_count || loop_of(code, block->first_insn) != loop)
            continue;
        struct effort own = effort_of_block(evidence, code, block);
        if (own.time <= 0)
            continue;
        effort->all += times * own.all;
        effort->work += times * own.work;
        effort->branches += times * own.branches;
        effort->sums += times * own.sums;
        effort->shuffling += times * own.shuffling;
        effort->time += own.time;
        effort->dividing += own.dividing;
    }
}

double effort_time_in(const struct evidence *evidence, const struct stored_code *code,
                      uint32_t loop)
{
    struct effort effort = { 0 };
    effort_add_loop(&effort, evidence, code, loop, 0);
    return effort.time;
}

struct effort effort_around(const struct evidence *evidence, const struct stored_code *code,
                            uint32_t loop)
{
    const struct run *run = evidence->run;
    uint32_t parent = run->loops.items[loop].parent;
    double all_inner = 0;
    run_foreach (inner, &run->loops) {
        if (inner->parent == parent)
            all_inner += effort_time_in(evidence, code, run_id(&run->loops, inner));
    }
    double part = all_inner > 0 ? effort_time_in(evidence, code, loop) / all_inner : 1;
    struct effort effort = { 0 };
    effort_add_loop(&effort, evidence, code, parent, part);
    effort.time *= part;
    return effort;
}
