#include "machine/costs/form.h"

#include "base/text.h"
#include "x86/assembly.h"
#include "x86/operands.h"

bool insn_is_idiom(const struct x86_insn *insn)
{
    if (x86_is_zero_idiom(insn))
        return true;
    const char *name = ZydisMnemonicGetString(insn->info.mnemonic);
    name += name[0] == 'v';
    if (!text_starts_with(name, "pcmpeq") && !text_starts_with(name, "pcmpgt") &&
        !text_starts_with(name, "psub"))
        return false;
    const ZydisDecodedOperand *last = &insn->operands[insn->info.operand_count_visible - 1];
    return last[0].type == ZYDIS_OPERAND_TYPE_REGISTER && last[0].reg.value == last[-1].reg.value;
}

static void name_register(const ZydisDecodedOperand *operand, struct strbuf *name)
{
    ZydisRegister reg = operand->reg.value;
    switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_GPR8:
    case ZYDIS_REGCLASS_GPR16:
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
        if (reg == ZYDIS_REGISTER_CL && operand->visibility == ZYDIS_OPERAND_VISIBILITY_IMPLICIT)
            strbuf_puts(name, "cl");
        else
            strbuf_printf(name, "r%u", ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg));
        break;
    default: {
        const char *spelling = ZydisRegisterGetString(reg);
        strbuf_append(name, spelling, strcspn(spelling, "0123456789"));
    }
    }
}

// Processors take longer over an lea with three parts, or with a scale.
static void name_address(const ZydisDecodedOperandMem *address, struct strbuf *name)
{
    AUTO(strbuf_deinit) struct strbuf parts = { 0 };
    if (address->base)
        strbuf_join(&parts, "+", address->base == ZYDIS_REGISTER_RIP ? "rip" : "b");
    if (address->index)
        strbuf_join(&parts, "+", address->scale > 1 ? "i*s" : "i");
    if (address->disp.has_displacement)
        strbuf_join(&parts, "+", "d");
    strbuf_printf(name, "[%s]", strbuf_text(&parts));
}

static void name_memory(const struct x86_insn *insn, const ZydisDecodedOperand *operand,
                        struct strbuf *name)
{
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
        name_address(&operand->mem, name);
        return;
    }
    strbuf_printf(name, "m%u", operand->size);
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
        strbuf_printf(name, "[%.3s]", ZydisRegisterGetString(operand->mem.index));
    else if (operand->mem.index)
        strbuf_puts(name, "[i]");
    if (insn->info.avx.broadcast.mode && !insn->info.avx.broadcast.is_static)
        strbuf_puts(name, "{bcst}");
}

static void name_operands(const struct x86_insn *insn, struct strbuf *name)
{
    size_t count = insn->info.operand_count_visible;
    for (size_t i = 0; i < count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        if (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK) {
            if (operand->reg.value != ZYDIS_REGISTER_K0)
                strbuf_puts(name,
                            insn->info.avx.mask.mode == ZYDIS_MASK_MODE_ZEROING ? "{z}" : "{k}");
            continue;
        }
        strbuf_putc(name, i ? ',' : ' ');
        if (i == count - 1 && insn_is_idiom(insn))
            strbuf_puts(name, "same");
        else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            name_register(operand, name);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            name_memory(insn, operand, name);
        else
            strbuf_puts(name, operand->size == 64 ? "imm64" : "imm");
    }
}

static void name_form(const struct x86_insn *insn, struct strbuf *name)
{
    if (insn->flow == X86_FLOW_BRANCH || insn->flow == X86_FLOW_JUMP) {
        strbuf_puts(name, FORM_BRANCH);
        return;
    }
    if (insn->info.attributes & ZYDIS_ATTRIB_HAS_LOCK)
        strbuf_puts(name, "lock ");
    // The mask is an operand, so the others are numbered otherwise than in the VEX encoding.
    if (insn->info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
        strbuf_puts(name, "evex ");
    strbuf_puts(name, ZydisMnemonicGetString(insn->info.mnemonic));
    if (insn->info.mnemonic != ZYDIS_MNEMONIC_NOP)
        name_operands(insn, name);
}

static struct insn_form form_as_it_is(const struct x86_insn *insn, const uint8_t *bytes)
{
    struct insn_form form = { .length = insn->info.length };
    memcpy(form.example, bytes, form.length);
    AUTO(strbuf_deinit) struct strbuf name = { 0 };
    name_form(insn, &name);
    snprintf(form.name, sizeof form.name, "%s", strbuf_text(&name));
    return form;
}

bool insn_form_encode(const ZydisEncoderRequest *request, struct x86_insn *insn,
                      struct insn_form *form)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZyanUSize size = sizeof bytes;
    if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(request, bytes, &size)) ||
        !x86_decode(bytes, size, 0, insn))
        return false;
    *form = form_as_it_is(insn, bytes);
    return true;
}

struct insn_form insn_form_of(const struct x86_insn *insn, const uint8_t *bytes)
{
    struct insn_form form = form_as_it_is(insn, bytes);
    bool is_push = insn->info.mnemonic == ZYDIS_MNEMONIC_PUSH;
    if (is_push || insn->info.mnemonic == ZYDIS_MNEMONIC_POP) {
        ZydisEncoderRequest move = { .mnemonic = ZYDIS_MNEMONIC_MOV, .operand_count = 2 };
        move.operands[is_push] = ASM_REG(RBX);
        move.operands[!is_push] = asm_mem(ZYDIS_REGISTER_RSP, 0, 8);
        struct x86_insn decoded;
        insn_form_encode(&move, &decoded, &form);
    }
    return form;
}

void insn_form_make_unaligned(struct insn_form *form)
{
    size_t length = strlen(form->name);
    if (!form->is_unaligned)
        snprintf(form->name + length, sizeof form->name - length, " unaligned");
    form->is_unaligned = true;
}

void form_set_deinit(struct form_set *set)
{
    vec_deinit(set);
    hash_index_deinit(&set->index);
}

void form_set_add(struct form_set *set, const struct insn_form *form)
{
    uint32_t hash = hash_bytes(form->name, strlen(form->name));
    for (uint32_t step = 0, at; (at = hash_index_next(&set->index, hash, &step)) != HASH_ABSENT;) {
        if (text_equal(set->items[at].name, form->name))
            return;
    }
    hash_index_add(&set->index, hash);
    vec_push(set, *form);
}
