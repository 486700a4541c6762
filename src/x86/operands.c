#include "x86/operands.h"

#define FIRST_VECTOR_BIT 16
#define FIRST_MASK_BIT 48
#define BIT(number) ((x86_reg_set)1 << (number))
#define CALLEE_SAVED                                                                           \
    (BIT(X86_RBX) | BIT(X86_RSP) | BIT(X86_RBP) | BIT(X86_R12) | BIT(X86_R13) | BIT(X86_R14) | \
     BIT(X86_R15))

static bool is_nop(const struct x86_insn *insn)
{
    return insn->info.mnemonic == ZYDIS_MNEMONIC_NOP;
}

const ZydisDecodedOperand *x86_memory_operand(const struct x86_insn *insn)
{
    if (is_nop(insn))
        return NULL;
    x86_foreach_operand (operand, insn) {
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        if (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM || operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
            return operand;
    }
    return NULL;
}

bool x86_fixed_address(const struct x86_insn *insn, const ZydisDecodedOperand *operand,
                       uint64_t *address)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || x86_is_thread_local(operand))
        return false;
    return ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&insn->info, operand, insn->address, address));
}

enum x86_gpr x86_gpr_of(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return X86_GPR_COUNT;
    return (enum x86_gpr)(whole - ZYDIS_REGISTER_RAX);
}

x86_reg_set x86_reg_bit(ZydisRegister reg)
{
    switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_GPR8:
    case ZYDIS_REGCLASS_GPR16:
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
        return BIT(x86_gpr_of(reg));
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
        return BIT(FIRST_VECTOR_BIT + ZydisRegisterGetId(reg));
    case ZYDIS_REGCLASS_MASK:
        return BIT(FIRST_MASK_BIT + ZydisRegisterGetId(reg));
    default:
        return 0;
    }
}

x86_reg_set x86_written_registers(const struct x86_insn *insn)
{
    if (x86_flow_is_call(insn->flow))
        return ~CALLEE_SAVED;
    x86_reg_set written = insn->info.mnemonic == ZYDIS_MNEMONIC_SYSCALL ? BIT(X86_RAX) : 0;
    x86_foreach_operand (operand, insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && x86_operand_is_written(operand))
            written |= x86_reg_bit(operand->reg.value);
        // Zydis does not list the pointers that cmps and scas advance.
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            insn->info.meta.category == ZYDIS_CATEGORY_STRINGOP)
            written |= x86_reg_bit(operand->mem.base);
    }
    return written;
}

x86_reg_set x86_read_registers(const struct x86_insn *insn)
{
    if (is_nop(insn) || x86_is_zero_idiom(insn))
        return 0;
    x86_reg_set read = 0;
    x86_foreach_operand (operand, insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && x86_operand_is_read(operand))
            read |= x86_reg_bit(operand->reg.value);
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            read |= x86_reg_bit(operand->mem.base) | x86_reg_bit(operand->mem.index);
    }
    return read;
}

bool x86_is_zero_idiom(const struct x86_insn *insn)
{
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_XORPS:
    case ZYDIS_MNEMONIC_XORPD:
    case ZYDIS_MNEMONIC_VPXOR:
    case ZYDIS_MNEMONIC_VPXORD:
    case ZYDIS_MNEMONIC_VPXORQ:
    case ZYDIS_MNEMONIC_VXORPS:
    case ZYDIS_MNEMONIC_VXORPD:
        break;
    default:
        return false;
    }
    const ZydisDecodedOperand *last = &insn->operands[insn->info.operand_count_visible - 1];
    return last[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           last[-1].type == ZYDIS_OPERAND_TYPE_REGISTER && last[0].reg.value == last[-1].reg.value;
}

bool x86_adds_constant(const struct x86_insn *insn, int64_t *amount)
{
    ZydisMnemonic mnemonic = insn->info.mnemonic;
    const ZydisDecodedOperand *source = &insn->operands[1];
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        *amount = mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1;
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        *amount = mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s;
        return true;
    case ZYDIS_MNEMONIC_LEA:
        *amount = source->mem.disp.value;
        return !source->mem.index &&
               x86_reg_bit(source->mem.base) == x86_reg_bit(insn->operands[0].reg.value);
    default:
        return false;
    }
}

bool x86_is_integer_copy(const struct x86_insn *insn)
{
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        return true;
    default:
        return false;
    }
}

bool x86_writes_flags(const struct x86_insn *insn)
{
    const ZydisAccessedFlags *flags = insn->info.cpu_flags;
    return flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
}

bool x86_is_stack_slot(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.index &&
           (operand->mem.base == ZYDIS_REGISTER_RSP || operand->mem.base == ZYDIS_REGISTER_RBP);
}

bool x86_is_thread_local(const ZydisDecodedOperand *memory)
{
    return memory->mem.segment == ZYDIS_REGISTER_FS || memory->mem.segment == ZYDIS_REGISTER_GS;
}

bool x86_same_place(const ZydisDecodedOperand *a, const ZydisDecodedOperand *b)
{
    if (a->type != b->type)
        return false;
    if (a->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return x86_reg_bit(a->reg.value) & x86_reg_bit(b->reg.value);
    return a->type == ZYDIS_OPERAND_TYPE_MEMORY && a->mem.base != ZYDIS_REGISTER_RIP &&
           a->mem.segment == b->mem.segment && a->mem.base == b->mem.base &&
           a->mem.index == b->mem.index && a->mem.scale == b->mem.scale &&
           a->mem.disp.value == b->mem.disp.value;
}

bool x86_named_target(const struct x86_insn *insn, uint64_t *address)
{
    if (insn->flow == X86_FLOW_INDIRECT_CALL || insn->flow == X86_FLOW_INDIRECT_JUMP)
        return x86_fixed_address(insn, &insn->operands[0], address);
    *address = insn->target;
    return insn->target;
}

bool x86_can_fuse(const struct x86_insn *insn)
{
    const ZydisDecodedOperand *memory = x86_memory_operand(insn);
    if (memory && (x86_operand_is_written(memory) || insn->info.raw.imm[0].size ||
                   memory->mem.base == ZYDIS_REGISTER_RIP))
        return false;
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        return true;
    default:
        return false;
    }
}
