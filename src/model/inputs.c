// Links each instruction to those whose results it takes: through registers, flags and memory.
#include "machine/costs/table.h"
#include "model/draft.h"

// inc and dec leave the carry alone, and processors rename it apart from the other flags.
#define CARRY_BIT ((x86_reg_set)1 << 62)
#define STATUS_BIT ((x86_reg_set)1 << 63)
#define REGISTER_COUNT 64

static x86_reg_set flag_bits(ZydisAccessedFlagsMask flags)
{
    return (flags & ZYDIS_CPUFLAG_CF ? CARRY_BIT : 0) |
           (flags & ~(ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_DF) ? STATUS_BIT : 0);
}

// The processor keeps track of rsp for these without executing anything.
static x86_reg_set ignored_registers(const struct x86_insn *insn)
{
    bool uses_stack =
        insn->info.mnemonic == ZYDIS_MNEMONIC_PUSH || insn->info.mnemonic == ZYDIS_MNEMONIC_POP;
    return uses_stack ? x86_reg_bit(ZYDIS_REGISTER_RSP) : 0;
}

static x86_reg_set outputs_of(const struct x86_insn *insn)
{
    const ZydisAccessedFlags *flags = insn->info.cpu_flags;
    x86_reg_set written = x86_written_registers(insn) & ~ignored_registers(insn);
    if (flags)
        written |= flag_bits(flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
    return written;
}

static x86_reg_set registers_in(const struct x86_insn *insn, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return x86_reg_bit(operand->mem.base) | x86_reg_bit(operand->mem.index);
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return 0;
    if (ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_FLAGS)
        return insn->info.cpu_flags ? flag_bits(insn->info.cpu_flags->tested) : 0;
    return x86_reg_bit(operand->reg.value);
}

static void add_input(struct model_insn *insn, struct model_input input)
{
    if (insn->input_count < MODEL_INPUT_LIMIT && input.operand < COST_OPERAND_LIMIT)
        insn->inputs[insn->input_count++] = input;
}

static void link_registers(struct draft *draft, uint32_t place, const uint32_t *writers)
{
    const struct draft_insn *drafted = &draft->insns[place];
    const struct x86_insn *insn = &drafted->insn;
    if (insn_is_idiom(insn) || x86_flow_is_call(insn->flow) ||
        insn->info.mnemonic == ZYDIS_MNEMONIC_NOP)
        return;
    for (uint8_t i = 0; i < insn->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        x86_reg_set registers = registers_in(insn, operand) & ~ignored_registers(insn);
        bool is_address = operand == drafted->memory;
        for (; registers; registers &= registers - 1) {
            uint32_t writer = writers[__builtin_ctzll(registers)];
            struct model_input input = {
                .producer = writer,
                .distance = writer >= place,
                .operand = i,
                .kind = is_address ? MODEL_INPUT_ADDRESS : MODEL_INPUT_REGISTER,
                .is_false = !is_address && !(drafted->data_inputs >> i & 1),
            };
            if (writer != X86_NONE)
                add_input(&draft->path->insns.items[place], input);
        }
    }
}

static bool overlap(struct traced_value a, unsigned a_bytes, struct traced_value b,
                    unsigned b_bytes)
{
    uint64_t distance = a.constant - b.constant;
    return a.unknown == b.unknown && (distance < b_bytes || -distance < a_bytes);
}

// Stores through pointers that are not seen to be related are taken not to overlap.
static void link_store(struct draft *draft, uint32_t place, const struct u32_vec *stores)
{
    struct model_insn *insns = draft->path->insns.items;
    struct traced_value address = draft->insns[place].addresses[DRAFT_ROUNDS - 1];
    for (uint16_t distance = 0; distance < DRAFT_ROUNDS; distance++) {
        for (size_t i = stores->count; i-- > 0;) {
            uint32_t store = stores->items[i];
            struct traced_value target = draft->insns[store].addresses[DRAFT_ROUNDS - 1 - distance];
            if ((distance || store < place) && overlap(address, insns[place].traits.load_bytes,
                                                       target, insns[store].traits.store_bytes)) {
                add_input(&insns[place], (struct model_input){
                                             .producer = store,
                                             .distance = distance,
                                             .operand = insns[place].memory_operand,
                                             .kind = MODEL_INPUT_STORED,
                                         });
                return;
            }
        }
    }
}

static void note_writes(const struct draft *draft, uint32_t place, uint32_t *writers)
{
    for (x86_reg_set left = outputs_of(&draft->insns[place].insn); left; left &= left - 1)
        writers[__builtin_ctzll(left)] = place;
}

void draft_link_inputs(struct draft *draft)
{
    const struct model_insn_vec *insns = &draft->path->insns;
    uint32_t writers[REGISTER_COUNT];
    array_foreach (writer, writers)
        *writer = X86_NONE;
    AUTO_VEC struct u32_vec stores = { 0 };
    for (uint32_t i = 0; i < insns->count; i++) {
        note_writes(draft, i, writers);
        if (draft->insns[i].memory && insns->items[i].traits.store_bytes)
            vec_push(&stores, i);
    }
    for (uint32_t i = 0; i < insns->count; i++) {
        link_registers(draft, i, writers);
        if (draft->insns[i].memory && insns->items[i].traits.load_bytes)
            link_store(draft, i, &stores);
        note_writes(draft, i, writers);
    }
}
