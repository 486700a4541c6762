// Goes by mnemonics, whose spelling is regular enough to cover every extension with a few patterns.
#include "x86/traits.h"

#include "base/text.h"
#include "x86/operands.h"

#define PATTERN_LIMIT 20

// The first row that matches holds. A vector instruction's leading "v" is left out.
static const struct {
    enum x86_operation operation;
    const char *patterns[PATTERN_LIMIT];
} operations[] = {
    { X86_OP_FMA, { "fmadd*", "fmsub*", "fnmadd*", "fnmsub*", "fcmadd*", "dpp[sd]" } },
    { X86_OP_DIVIDE, { "div*", "idiv", "fdiv*", "fidiv*", "fprem*" } },
    { X86_OP_SQRT, { "sqrt*", "fsqrt" } },
    { X86_OP_MULTIPLY, { "mul*", "imul", "fmul*", "fimul", "pmul*", "pmadd*" } },
    { X86_OP_ADD,
      { "add*", "sub*", "adc*", "adox", "sbb", "inc", "dec", "neg", "xadd", "hadd*", "hsub*",
        "padd*", "psub*", "phadd*", "phsub*", "fadd*", "fsub*", "fiadd", "fisub*" } },
    { X86_OP_CONVERT, { "cvt*", "pmov[sz]x*", "fild", "fist*" } },
    { X86_OP_OTHER, { "cmpxchg*", "*movmsk*" } },
    { X86_OP_COMPARE,
      { "cmp*", "test*", "comi*", "ucomi*", "pcmp*", "ptest*", "min*", "max*", "pmin*", "pmax*",
        "fcom*", "fucom*", "ficom*", "ftst" } },
    { X86_OP_SHUFFLE,
      { "*shuf*", "*unpck*", "perm*", "*broadcast*", "*blend*", "insert*", "extract*", "pinsr*",
        "pextr*", "*align*", "pack*", "mov*dup", "movhlps", "movlhps", "ps[lr]ldq" } },
    { X86_OP_MOVE,
      { "mov*", "cmov*", "kmov*", "*maskmov*", "*gather*", "*scatter*", "lddqu", "push", "pop",
        "xchg", "stos?", "lods?", "cdqe", "fld", "fst", "fstp", "fxch", "fcmov*" } },
};

static enum x86_operation operation_of(const char *name)
{
    array_foreach (row, operations) {
        size_t count = 0;
        while (count < PATTERN_LIMIT && row->patterns[count])
            count++;
        if (text_matches_any(name, row->patterns, count))
            return row->operation;
    }
    return X86_OP_OTHER;
}

// Matching the patterns takes far longer than all the rest, so it is done once for each mnemonic.
static enum x86_operation remembered_operation(ZydisMnemonic mnemonic, const char *name)
{
    static _Atomic uint8_t operations_plus_1[ZYDIS_MNEMONIC_MAX_VALUE + 1];
    if (!operations_plus_1[mnemonic])
        operations_plus_1[mnemonic] = (uint8_t)(operation_of(name) + 1);
    return operations_plus_1[mnemonic] - 1U;
}

static bool is_vector_register(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    return class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM ||
           class == ZYDIS_REGCLASS_ZMM || class == ZYDIS_REGCLASS_MMX;
}

static bool is_x87(const struct x86_insn *insn)
{
    return insn->info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           insn->info.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (insn->info.opcode & 0xf8) == 0xd8;
}

// Reads two letters such as "sd" or "ps": scalar or packed, then half, single or double.
static bool read_float_suffix(const char *letters, struct x86_traits *traits)
{
    static const char precisions[] = "hsd";
    const char *precision = strchr(precisions, letters[1]);
    if (!precision || (letters[0] != 's' && letters[0] != 'p'))
        return false;
    traits->is_float = true;
    traits->is_packed = letters[0] == 'p';
    traits->element_bytes = (uint16_t)(2 << (precision - precisions));
    return true;
}

static bool read_float_shape(const char *name, struct x86_traits *traits)
{
    // Packed integer instructions begin with a "p", and may end in anything: pminsd, vpcmpd.
    if (name[0] == 'p' && !text_starts_with(name, "perm"))
        return false;
    if (read_float_suffix(name + strlen(name) - 2, traits))
        return true;
    const char *to = strchr(name, '2');
    return to && text_starts_with(name, "cvt") && read_float_suffix(to - 2, traits);
}

static void set_vector_shape(const struct x86_insn *insn, const char *name,
                             const ZydisDecodedOperand *vector, struct x86_traits *traits)
{
    uint16_t widest = 0;
    x86_foreach_operand (operand, insn) {
        if (is_vector_register(operand))
            widest = MAX(widest, operand->size / 8);
    }

    if (text_equal(name, "movd") || text_equal(name, "movq")) {
        traits->element_bytes = name[3] == 'd' ? 4 : 8;
    } else if (!read_float_shape(name, traits)) {
        traits->is_float = vector->element_type == ZYDIS_ELEMENT_TYPE_FLOAT32 ||
                           vector->element_type == ZYDIS_ELEMENT_TYPE_FLOAT64;
        traits->is_packed = true;
        traits->element_bytes = vector->element_size / 8;
    }
    if (strstr(name, "broadcast"))
        traits->is_packed = true;
    traits->vector_bytes = traits->is_packed ? widest : traits->element_bytes;
}

static void set_shape(const struct x86_insn *insn, const char *name, struct x86_traits *traits)
{
    x86_foreach_operand (operand, insn) {
        if (is_vector_register(operand)) {
            set_vector_shape(insn, name, operand, traits);
            return;
        }
    }
    if (is_x87(insn)) {
        traits->is_x87 = traits->is_float = true;
        traits->element_bytes = 10;
    } else if (insn->flow == X86_FLOW_NEXT && insn->info.operand_count &&
               insn->info.mnemonic != ZYDIS_MNEMONIC_NOP) {
        traits->element_bytes = insn->info.operand_width / 8;
    }
    traits->vector_bytes = traits->element_bytes;
}

// A gather's operand has the size of one element; there is one for each lane of data and index.
static uint16_t gathered_bytes(const ZydisDecodedOperand *memory, const char *name,
                               const struct x86_traits *traits)
{
    int index_bytes = strstr(name, "erq") ? 8 : 4;
    int lanes =
        ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, memory->mem.index) / 8 / index_bytes;
    return (uint16_t)MIN(traits->vector_bytes, lanes * (memory->size / 8));
}

static void set_accesses(const struct x86_insn *insn, const char *name, struct x86_traits *traits)
{
    const ZydisDecodedOperand *first = x86_memory_operand(insn);
    if (!first || text_starts_with(name, "prefetch"))
        return;
    traits->is_stack_slot = x86_is_stack_slot(first);
    traits->is_gather = first->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
    x86_foreach_operand (operand, insn) {
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        uint16_t bytes =
            traits->is_gather ? gathered_bytes(operand, name, traits) : operand->size / 8;
        if (x86_operand_is_read(operand))
            traits->load_bytes += bytes;
        if (x86_operand_is_written(operand))
            traits->store_bytes += bytes;
    }
}

struct x86_traits x86_traits_of(const struct x86_insn *insn)
{
    const char *name = ZydisMnemonicGetString(insn->info.mnemonic);
    if (name[0] == 'v')
        name++;
    struct x86_traits traits = {
        .operation = remembered_operation(insn->info.mnemonic, name),
        .is_call = x86_flow_is_call(insn->flow),
    };
    set_shape(insn, name, &traits);
    set_accesses(insn, name, &traits);
    return traits;
}

bool x86_is_arithmetic(enum x86_operation operation)
{
    return operation >= X86_OP_ADD && operation <= X86_OP_SQRT;
}

// Zydis lists x87 operands as destination and source, but a memory source before the hidden st0.
static const ZydisDecodedOperand *x87_divisor(const struct x86_insn *insn)
{
    bool is_reversed = strstr(ZydisMnemonicGetString(insn->info.mnemonic), "divr");
    bool source_is_first = insn->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
    return &insn->operands[source_is_first == is_reversed];
}

const ZydisDecodedOperand *x86_divisor(const struct x86_insn *insn)
{
    if (x86_traits_of(insn).operation != X86_OP_DIVIDE)
        return NULL;
    return is_x87(insn) ? x87_divisor(insn) : &insn->operands[insn->info.operand_count_visible - 1];
}

// Scalar conversions, roots and moves take a register only to keep its upper lanes.
static bool has_only_last_input(const struct x86_insn *insn)
{
    struct x86_traits traits = x86_traits_of(insn);
    return traits.is_float && !traits.is_packed &&
           insn->info.avx.mask.mode <= ZYDIS_MASK_MODE_DISABLED &&
           (traits.operation == X86_OP_CONVERT || traits.operation == X86_OP_SQRT ||
            traits.operation == X86_OP_MOVE);
}

bool x86_is_data_input(const struct x86_insn *insn, const ZydisDecodedOperand *operand)
{
    if (x86_is_zero_idiom(insn))
        return false;
    if (has_only_last_input(insn))
        return operand == &insn->operands[insn->info.operand_count_visible - 1];
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return x86_operand_is_read(operand);
    if (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK && operand->reg.value == ZYDIS_REGISTER_K0)
        return false;

    // What a write leaves of the old value, as with cmov, movhpd or `mov al`, is an input too.
    x86_reg_set reg = x86_reg_bit(operand->reg.value);
    bool is_partial = (reg & X86_ALL_GPRS)
                          ? operand->size < 32
                          : reg && operand->size < 128 && x86_traits_of(insn).is_packed;
    return x86_operand_is_read(operand) || is_partial ||
           (reg && (operand->actions & ZYDIS_OPERAND_ACTION_CONDWRITE));
}
