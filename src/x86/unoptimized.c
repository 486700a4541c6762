// Without optimisation each statement loads its variables from the stack and stores its result
// there. So arguments are stored before they are used, slots are loaded again while their value is
// still in a register, and next to nothing stays in a register from one block to the next.
// Optimised code that spills, or that has volatile variables, shows only some of these signs.
#include "x86/unoptimized.h"

#include "x86/operands.h"

#define PROLOGUE_REACH 8
#define INSN_LIMIT 2000
#define MIN_INSNS 8
#define MIN_RUNS 3
#define RECENT_SLOTS 8

struct evidence {
    uint32_t insns;
    uint32_t slot_accesses;
    uint32_t needless_loads;
    uint32_t runs;            // of code, between branches, their targets and calls
    uint32_t inheriting_runs; // that use a register which an earlier run set
    uint32_t spilled_arguments;
    uint32_t kept_arguments; // used straight from their registers
    bool aligns_code;
};

// The state of one run.
struct run {
    x86_reg_set written;
    x86_reg_set inherited;
    int64_t recent_slots[RECENT_SLOTS];
    size_t slot_count;
};

bool x86_has_frame_pointer(const struct x86_cfg *cfg)
{
    if (cfg->entry == X86_NONE)
        return false;
    uint32_t first = cfg->blocks.items[cfg->entry].first_insn;
    for (uint32_t i = first; i < cfg->insns.count && i < first + PROLOGUE_REACH; i++) {
        struct x86_insn insn;
        if (!x86_cfg_decode(cfg, i, &insn))
            return false;
        if (insn.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
            x86_operand_is_register(&insn.operands[0], ZYDIS_REGISTER_RBP))
            return x86_operand_is_register(&insn.operands[1], ZYDIS_REGISTER_RSP);
        // With a frame pointer, rbp is saved first. Without, `mov rbp, rsp` can name a buffer.
        if (insn.info.mnemonic == ZYDIS_MNEMONIC_SUB &&
            x86_operand_is_register(&insn.operands[0], ZYDIS_REGISTER_RSP))
            return false;
    }
    return false;
}

static void note_slot_access(struct evidence *evidence, struct run *run,
                             const ZydisDecodedOperand *slot)
{
    evidence->slot_accesses++;
    for (size_t i = 0; i < MIN(run->slot_count, RECENT_SLOTS); i++) {
        if (run->recent_slots[i] == slot->mem.disp.value) {
            evidence->needless_loads += !x86_operand_is_written(slot);
            return;
        }
    }
    run->recent_slots[run->slot_count++ % RECENT_SLOTS] = slot->mem.disp.value;
}

static void end_run(struct evidence *evidence, struct run *run)
{
    // Results of calls and of conditional expressions cross over in these even without
    // optimisation.
    x86_reg_set results = x86_reg_bit(ZYDIS_REGISTER_RAX) | x86_reg_bit(ZYDIS_REGISTER_RDX) |
                          x86_reg_bit(ZYDIS_REGISTER_XMM0) | x86_reg_bit(ZYDIS_REGISTER_XMM1);
    evidence->inheriting_runs += evidence->runs > 0 && (run->inherited & ~results);
    evidence->runs++;
    *run = (struct run){ 0 };
}

// Narrow arguments go through a scratch register on their way to the stack.
static bool is_passed_on(const struct x86_insn *insn)
{
    return x86_is_integer_copy(insn) && !x86_memory_operand(insn) && insn->operands[0].size <= 32;
}

static void note_insn(struct evidence *evidence, struct run *run, const struct x86_insn *insn,
                      x86_reg_set frame)
{
    ZydisMnemonic mnemonic = insn->info.mnemonic;
    evidence->aligns_code |= mnemonic == ZYDIS_MNEMONIC_NOP && insn->info.length > 1;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)
        return;
    evidence->insns++;

    const ZydisDecodedOperand *memory = x86_memory_operand(insn);
    bool uses_slot = memory && memory->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                     x86_is_stack_slot(memory) && (x86_reg_bit(memory->mem.base) & frame);
    if (uses_slot)
        note_slot_access(evidence, run, memory);

    x86_reg_set inherited = x86_read_registers(insn) & ~run->written & ~frame;
    if (evidence->runs == 0 && (inherited & ~run->inherited)) {
        if (uses_slot && x86_operand_is_written(memory))
            evidence->spilled_arguments++;
        else
            evidence->kept_arguments += !is_passed_on(insn);
    }
    run->inherited |= inherited;
    run->written |= x86_written_registers(insn);
}

static struct evidence gather_evidence(const struct x86_cfg *cfg, bool has_frame_pointer)
{
    x86_reg_set frame = x86_reg_bit(ZYDIS_REGISTER_RSP);
    if (has_frame_pointer)
        frame |= x86_reg_bit(ZYDIS_REGISTER_RBP);

    struct evidence evidence = { 0 };
    struct run run = { 0 };
    uint32_t first = cfg->blocks.items[cfg->entry].first_insn;
    for (uint32_t i = first; i < cfg->insns.count && i - first < INSN_LIMIT; i++) {
        const struct x86_block *block = &cfg->blocks.items[cfg->insns.items[i].block];
        struct x86_insn insn;
        if (!x86_cfg_decode(cfg, i, &insn))
            continue;
        note_insn(&evidence, &run, &insn, frame);
        if (x86_flow_is_call(insn.flow) || i + 1 == x86_block_end(block))
            end_run(&evidence, &run);
    }
    return evidence;
}

bool x86_looks_unoptimized(const struct x86_cfg *cfg)
{
    if (cfg->entry == X86_NONE)
        return false;
    bool has_frame_pointer = x86_has_frame_pointer(cfg);
    struct evidence seen = gather_evidence(cfg, has_frame_pointer);

    if (seen.aligns_code || seen.insns < MIN_INSNS || 5 * seen.slot_accesses < seen.insns)
        return false;

    bool forgets_registers = seen.runs >= MIN_RUNS && 10 * seen.inheriting_runs <= seen.runs;
    bool reloads = 16 * seen.needless_loads >= seen.insns;
    // rustc keeps no frame pointer, and uses arguments both from the stack and from registers.
    if (!has_frame_pointer)
        return seen.spilled_arguments && seen.needless_loads && forgets_registers;
    // gfortran does keep the bounds of loops and arrays in registers.
    return !seen.kept_arguments &&
           (forgets_registers || (seen.spilled_arguments && (reloads || seen.runs >= MIN_RUNS)));
}
