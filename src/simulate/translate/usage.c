#include "simulate/translate/usage.h"

#include "base/text.h"
#include "x86/operands.h"
#include "x86/traits.h"

#define STATUS_FLAGS                                                             \
    (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF | \
     ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)
#define LEGACY_CALL_VECTOR 0x80

static bool uses_gs(const struct x86_insn *insn)
{
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_RDGSBASE ||
        insn->info.mnemonic == ZYDIS_MNEMONIC_WRGSBASE)
        return true;
    x86_foreach_operand (operand, insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.segment == ZYDIS_REGISTER_GS)
            return insn->info.mnemonic != ZYDIS_MNEMONIC_NOP;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == ZYDIS_REGISTER_GS)
            return x86_operand_is_written(operand);
    }
    return false;
}

static bool is_repeated(const struct x86_insn *insn)
{
    return insn->info.meta.category == ZYDIS_CATEGORY_STRINGOP &&
           insn->info.attributes &
               (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

const char *usage_obstacle(const struct x86_insn *insn)
{
    const ZydisDecodedInstruction *info = &insn->info;
    if (uses_gs(insn))
        return "it uses %gs, which the simulator needs for itself";
    if (info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        (insn->flow == X86_FLOW_RETURN && info->mnemonic != ZYDIS_MNEMONIC_RET))
        return "it may change the code segment";
    if (info->mnemonic == ZYDIS_MNEMONIC_SYSENTER ||
        (info->mnemonic == ZYDIS_MNEMONIC_INT && info->raw.imm[0].value.u == LEGACY_CALL_VECTOR))
        return "it makes a 32-bit system call";
    if (is_repeated(insn) && info->address_width != 64)
        return "it repeats with 32-bit addresses";
    return NULL;
}

static void add_register(const ZydisDecodedOperand *operand, struct usage *usage)
{
    uint16_t bit = (uint16_t)x86_reg_bit(operand->reg.value);
    bool is_replaced = operand->actions == ZYDIS_OPERAND_ACTION_WRITE && operand->size >= 32;
    if (!is_replaced)
        usage->read_gprs |= bit;
    if (x86_operand_is_written(operand))
        usage->written_gprs |= bit;
}

static void find_registers(const struct x86_insn *insn, struct usage *usage)
{
    x86_foreach_operand (operand, insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            add_register(operand, usage);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            usage->read_gprs |=
                (uint16_t)(x86_reg_bit(operand->mem.base) | x86_reg_bit(operand->mem.index));
    }
    // With a source of 0 these keep their destination, and programs count on it. Without BMI,
    // tzcnt and lzcnt run as the first two.
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_BSF:
    case ZYDIS_MNEMONIC_BSR:
    case ZYDIS_MNEMONIC_TZCNT:
    case ZYDIS_MNEMONIC_LZCNT:
        usage->read_gprs |= usage->written_gprs;
        break;
    default:
        break;
    }
}

enum flag_use usage_of_flags(const struct x86_insn *insn)
{
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_NEG:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_COMISD:
    case ZYDIS_MNEMONIC_COMISS:
    case ZYDIS_MNEMONIC_UCOMISD:
    case ZYDIS_MNEMONIC_UCOMISS:
        return FLAGS_REPLACED;
    case ZYDIS_MNEMONIC_PUSHF:
    case ZYDIS_MNEMONIC_PUSHFQ:
    case ZYDIS_MNEMONIC_SYSCALL:
        return FLAGS_READ;
    default:
        break;
    }
    const ZydisAccessedFlags *flags = insn->info.cpu_flags;
    return flags && flags->tested & STATUS_FLAGS ? FLAGS_READ : FLAGS_UNTOUCHED;
}

static bool only_hints(const struct x86_insn *insn)
{
    switch (insn->info.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
    case ZYDIS_CATEGORY_CLDEMOTE:
        return true;
    default:
        return insn->info.mnemonic == ZYDIS_MNEMONIC_CLFLUSH;
    }
}

static struct access access_through(const struct x86_insn *insn, const ZydisDecodedOperand *operand)
{
    struct access access = {
        .operand = operand,
        .bytes = MAX(operand->size / 8, 1),
        .is_read = x86_operand_is_read(operand),
        .is_written = x86_operand_is_written(operand),
    };
    if (operand->mem.base != ZYDIS_REGISTER_RSP || !access.is_written)
        return access;
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        access.offset = -access.bytes;
    else if (insn->info.mnemonic == ZYDIS_MNEMONIC_POP)
        access.offset = access.bytes;
    return access;
}

static void find_accesses(const struct x86_insn *insn, struct usage *usage)
{
    if (only_hints(insn))
        return;
    struct access *accesses = usage->accesses;
    x86_foreach_operand (operand, insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->actions &&
            (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM ||
             operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB) &&
            usage->access_count < USAGE_MAX_ACCESSES)
            accesses[usage->access_count++] = access_through(insn, operand);
    }
    if (usage->access_count == 2 && !accesses[0].is_read) {
        struct access write = accesses[0];
        accesses[0] = accesses[1];
        accesses[1] = write;
    }
}

// x86_traits_of() is slow, so each mnemonic is asked about once.
static bool is_float_arithmetic(const struct x86_insn *insn)
{
    static enum {
        UNSEEN,
        IS,
        IS_NOT
    } verdicts[ZYDIS_MNEMONIC_MAX_VALUE + 1];
    if (verdicts[insn->info.mnemonic] == UNSEEN) {
        struct x86_traits traits = x86_traits_of(insn);
        verdicts[insn->info.mnemonic] =
            traits.is_float && x86_is_arithmetic(traits.operation) ? IS : IS_NOT;
    }
    return verdicts[insn->info.mnemonic] == IS;
}

static bool has_mask_register(const struct x86_insn *insn)
{
    return insn->info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && insn->info.raw.evex.aaa;
}

static void find_arithmetic(const struct x86_insn *insn, struct usage *usage)
{
    if (!is_float_arithmetic(insn))
        return;
    struct x86_traits traits = x86_traits_of(insn);
    uint8_t lanes = (uint8_t)(traits.vector_bytes / traits.element_bytes);
    if (has_mask_register(insn)) {
        usage->lanes =
            (struct lanes){ MASK_REGISTER, insn->info.avx.mask.reg, lanes, .govern_flops = true };
        lanes = 1;
    }
    usage->arithmetic = (struct arithmetic){
        .flops = (uint8_t)(traits.operation == X86_OP_FMA ? 2 * lanes : lanes),
        .element_bytes = (uint8_t)traits.element_bytes,
        .vector_bytes = traits.is_packed ? (uint8_t)traits.vector_bytes : 0,
    };
}

static unsigned register_bytes(ZydisRegister reg)
{
    return ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8;
}

static void find_gather_lanes(const struct x86_insn *insn, const char *name, struct usage *usage)
{
    const struct access *access = &usage->accesses[0];
    bool is_evex = insn->info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
    const ZydisDecodedOperand *data = &insn->operands[access->is_read ? 0 : 2];
    uint8_t index_bytes = strstr(name, "erq") ? 8 : 4;
    usage->lanes = (struct lanes){
        .mask = is_evex ? MASK_REGISTER : MASK_SIGNS,
        .mask_register = is_evex ? insn->info.avx.mask.reg : insn->operands[2].reg.value,
        .count = (uint8_t)MIN(register_bytes(access->operand->mem.index) / index_bytes,
                              register_bytes(data->reg.value) / access->bytes),
        .index_bytes = index_bytes,
        .govern_access = true,
    };
}

// Permutations and broadcasts read their whole operand, whatever the mask.
static bool mask_selects_memory(const struct x86_insn *insn, const char *name)
{
    switch (insn->info.meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_E1:
    case ZYDIS_EXCEPTION_CLASS_E2:
    case ZYDIS_EXCEPTION_CLASS_E3:
    case ZYDIS_EXCEPTION_CLASS_E4:
    case ZYDIS_EXCEPTION_CLASS_E5:
    case ZYDIS_EXCEPTION_CLASS_E6:
    case ZYDIS_EXCEPTION_CLASS_E10:
    case ZYDIS_EXCEPTION_CLASS_E11:
        return insn->info.avx.broadcast.mode == ZYDIS_BROADCAST_MODE_INVALID &&
               !strstr(name, "broadcast");
    default:
        return false;
    }
}

static void split_access(struct usage *usage, enum lane_mask mask, ZydisRegister reg,
                         unsigned bytes)
{
    usage->lanes.mask = mask;
    usage->lanes.mask_register = reg;
    usage->lanes.count = (uint8_t)(usage->accesses[0].bytes / bytes);
    usage->lanes.govern_access = true;
    usage->accesses[0].bytes = (uint16_t)bytes;
}

static void find_access_lanes(const struct x86_insn *insn, struct usage *usage)
{
    const ZydisDecodedOperand *memory = usage->accesses[0].operand;
    const char *name = ZydisMnemonicGetString(insn->info.mnemonic);
    if (memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
        find_gather_lanes(insn, name, usage);
    } else if (text_ends_with(name, "maskmovdqu")) {
        split_access(usage, MASK_SIGNS, insn->operands[1].reg.value, 1);
    } else if (name[0] == 'v' && strstr(name, "maskmov")) {
        bool is_wide = text_ends_with(name, "pd") || text_ends_with(name, "q");
        split_access(usage, MASK_SIGNS, insn->operands[1].reg.value, is_wide ? 8 : 4);
    } else if (has_mask_register(insn) && mask_selects_memory(insn, name)) {
        split_access(usage, MASK_REGISTER, insn->info.avx.mask.reg, memory->element_size / 8);
        usage->lanes.is_compact = strstr(name, "compress") || strstr(name, "expand");
    }
}

void usage_of(const struct x86_insn *insn, struct usage *usage)
{
    *usage = (struct usage){ .flags = usage_of_flags(insn), .is_repeated = is_repeated(insn) };
    find_registers(insn, usage);
    find_accesses(insn, usage);
    find_arithmetic(insn, usage);
    if (usage->access_count == 1 && (insn->info.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
                                     insn->info.mnemonic == ZYDIS_MNEMONIC_MASKMOVDQU))
        find_access_lanes(insn, usage);
}
