#include "measure/replay/step.h"

#include "x86/traits.h"

#define VECTOR_WORDS 8

static struct step_access describe_access(const struct x86_insn *insn, const struct usage *usage,
                                          const struct access *access)
{
    const ZydisDecodedOperand *operand = access->operand;
    struct step_access result = {
        .offset = (uint64_t)(int64_t)access->offset,
        .bytes = MAX(operand->size / 8, 1),
        .addressing = STEP_COMPUTED,
        .words = 1,
        .is_read = access->is_read,
        .is_written = access->is_written,
        .is_thread_local = operand->mem.segment == ZYDIS_REGISTER_FS,
        .is_optional = usage->lanes.govern_access || !(access->is_read || access->is_written),
    };
    if (usage->is_repeated) {
        result.addressing = STEP_REPEATED;
        result.words = 2;
    } else if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
        result.addressing = STEP_GATHERED;
        result.words = 1 + VECTOR_WORDS;
        result.lanes = usage->lanes.count;
        result.index_bytes = usage->lanes.index_bytes;
        result.scale = operand->mem.scale;
    } else if (operand->mem.base == ZYDIS_REGISTER_RIP &&
               x86_fixed_address(insn, operand, &result.offset)) {
        result.addressing = STEP_FIXED;
        result.words = 0;
    }
    return result;
}

// These are within a cycle or two on every processor of the last ten years, but for division.
static uint8_t latency_of(const struct x86_insn *insn)
{
    struct x86_traits traits = x86_traits_of(insn);
    switch (traits.operation) {
    case X86_OP_MOVE:
        return insn->info.meta.category == ZYDIS_CATEGORY_CMOV;
    case X86_OP_ADD:
    case X86_OP_COMPARE:
        return traits.is_float ? 3 : 1;
    case X86_OP_MULTIPLY:
        return 3;
    case X86_OP_FMA:
    case X86_OP_CONVERT:
        return 4;
    case X86_OP_DIVIDE:
        return 13;
    case X86_OP_SQRT:
        return 18;
    default:
        return 1;
    }
}

static void find_registers(const struct x86_insn *insn, struct step *step)
{
    // The processor tracks the stack pointer apart, and a call's own effects are all that count.
    x86_reg_set ignored = 1 << X86_RSP;
    step->reads = x86_read_registers(insn) & ~ignored;
    step->writes = x86_flow_is_call(insn->flow) ? 0 : x86_written_registers(insn) & ~ignored;
    step->reads |= usage_of_flags(insn) == FLAGS_READ ? STEP_FLAGS : 0;
    step->writes |= x86_writes_flags(insn) ? STEP_FLAGS : 0;
}

void step_describe(const struct x86_insn *insn, struct step *step,
                   const ZydisDecodedOperand *operands[USAGE_MAX_ACCESSES])
{
    struct usage usage;
    usage_of(insn, &usage);
    if (insn->info.meta.category == ZYDIS_CATEGORY_PREFETCH)
        usage.accesses[usage.access_count++] = (struct access){ .operand = insn->operands };
    *step = (struct step){ .address = insn->address,
                           .length = insn->info.length,
                           .flow = (uint8_t)insn->flow,
                           .latency = latency_of(insn),
                           .access_count = (uint8_t)usage.access_count };
    find_registers(insn, step);
    for (unsigned i = 0; i < usage.access_count; i++) {
        operands[i] = usage.accesses[i].operand;
        step->accesses[i] = describe_access(insn, &usage, &usage.accesses[i]);
        step->address_reads |=
            x86_reg_bit(operands[i]->mem.base) | x86_reg_bit(operands[i]->mem.index);
    }
}
