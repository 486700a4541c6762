#include "record/kernel_entry.h"

#include "base/granules.h"
#include "binary/image.h"

// The processor sets it in the flags that it saves for a fault.
#define RESUME_FLAG 0x10000

#define WIDEST_ACCESS 64
#define MOST_STEPS_BACK 24

static bool is_at_page_edge(uint64_t address)
{
    return (address + WIDEST_ACCESS) % PAGE_BYTES < 2 * WIDEST_ACCESS;
}

bool kernel_entry_is_fault(const struct x86_regs *regs, const struct image *image, uint64_t address)
{
    if (!(regs->flags & RESUME_FLAG))
        return false;
    // Any interrupt amid a `rep` instruction may set the flag too.
    size_t size;
    const uint8_t *bytes = image ? image_bytes(image, address, &size) : NULL;
    struct x86_insn insn;
    if (!bytes || !x86_decode(bytes, size, address, &insn) ||
        !(insn.info.attributes & ZYDIS_ATTRIB_HAS_REP))
        return true;
    return is_at_page_edge(regs->gpr[X86_RDI]) || is_at_page_edge(regs->gpr[X86_RSI]);
}

bool sample_ends_fault(const struct raw_sample *sample)
{
    return !sample->event && sample->has_regs && sample->depth &&
           kernel_entry_is_fault(&sample->regs, sample->frames[0].origin->image,
                                 sample->frames[0].address);
}

static ZydisRegister whole_register(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return ZYDIS_REGISTER_NONE;
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
}

static bool writes(const struct x86_insn *insn, ZydisRegister wanted)
{
    x86_foreach_operand (operand, insn) {
        if (whole_register(operand) == wanted &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    }
    return false;
}

// The constant that the straight code before instruction `index` leaves in a register.
static bool find_constant(const struct x86_cfg *cfg, uint32_t index, ZydisRegister wanted,
                          uint32_t *value)
{
    struct x86_insn insn;
    for (unsigned steps = 0; index-- > 0 && steps < MOST_STEPS_BACK; steps++) {
        if (!x86_cfg_decode(cfg, index, &insn) ||
            (insn.flow != X86_FLOW_NEXT && insn.flow != X86_FLOW_BRANCH))
            return false;
        if (!writes(&insn, wanted))
            continue;
        const ZydisDecodedOperand *source = &insn.operands[1];
        *value = 0;
        if (insn.info.mnemonic == ZYDIS_MNEMONIC_XOR)
            return whole_register(source) == wanted;
        if (insn.info.mnemonic != ZYDIS_MNEMONIC_MOV)
            return false;
        if (source->type == ZYDIS_OPERAND_TYPE_REGISTER)
            return find_constant(cfg, index, whole_register(source), value);
        *value = (uint32_t)source->imm.value.u;
        return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    }
    return false;
}

bool kernel_entry_syscall(struct catalog *catalog, const struct raw_frame *frame, uint32_t *number)
{
    const struct x86_loops *loops =
        frame->origin->site ? NULL : catalog_loops_at(catalog, frame->origin, frame->address - 1);
    uint32_t index = loops ? x86_cfg_insn_at(loops->cfg, frame->address - 1) : X86_NONE;
    return index != X86_NONE && loops->cfg->insns.items[index].mnemonic == ZYDIS_MNEMONIC_SYSCALL &&
           find_constant(loops->cfg, index, ZYDIS_REGISTER_RAX, number);
}
