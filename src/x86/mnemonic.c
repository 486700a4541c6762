#include "x86/mnemonic.h"

#include "base/text.h"

struct respelling {
    const char *zydis;
    const char *usual;
};

static const struct respelling conditions[] = {
    { "z", "e" }, { "nz", "ne" }, { "nb", "ae" }, { "nbe", "a" }, { "nl", "ge" }, { "nle", "g" },
};

static const struct respelling att_names[] = {
    { "cbw", "cbtw" }, { "cwde", "cwtl" }, { "cdqe", "cltq" },
    { "cwd", "cwtd" }, { "cdq", "cltd" },  { "cqo", "cqto" },
};

static bool spell_condition(const char *name, struct strbuf *text)
{
    static const char *const stems[] = { "j", "set", "cmov" };
    array_foreach (stem, stems) {
        array_foreach (condition, conditions) {
            if (text_starts_with(name, *stem) &&
                text_equal(name + strlen(*stem), condition->zydis)) {
                strbuf_printf(text, "%s%s", *stem, condition->usual);
                return true;
            }
        }
    }
    return false;
}

static const char *integer_suffix(unsigned bits)
{
    switch (bits) {
    case 8:
        return "b";
    case 16:
        return "w";
    case 32:
        return "l";
    default:
        return bits == 64 ? "q" : "";
    }
}

// Those that take a control word or a whole state have one size alone.
static const char *x87_suffix(const char *name, unsigned bits)
{
    static const char *const reals[] = { [2] = "s", [4] = "l", [5] = "t" };
    static const char *const integers[] = { [1] = "s", [2] = "l", [4] = "ll", [5] = NULL };
    if (bits > 80 || name[1] == 'b')
        return "";
    return (name[1] == 'i' ? integers : reals)[bits / 16] ?: "";
}

// Whether there is a memory operand, and no register that tells how wide it is.
static bool has_open_size(const struct x86_insn *insn)
{
    switch (insn->info.meta.category) {
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
        return insn->info.operand_count_visible <= 2;
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_LOGICAL:
        return insn->info.operand_count_visible < 2 ||
               insn->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    default:
        return false;
    }
}

static const char *size_suffix(const struct x86_insn *insn, const char *name)
{
    uint8_t count = insn->info.operand_count_visible;
    if (!count)
        return "";
    const ZydisDecodedOperand *last = &insn->operands[count - 1];
    bool reads_memory = last->type == ZYDIS_OPERAND_TYPE_MEMORY;
    if (reads_memory && (strstr(name, "si2s") || text_equal(name, "crc32")))
        return integer_suffix(last->size);
    if (reads_memory && insn->info.meta.category == ZYDIS_CATEGORY_X87_ALU)
        return x87_suffix(name, last->size);
    bool is_open = insn->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY && has_open_size(insn);
    return is_open ? integer_suffix(insn->operands[0].size) : "";
}

static void spell_att(const struct x86_insn *insn, const char *name, struct strbuf *text)
{
    array_foreach (known, att_names) {
        if (text_equal(name, known->zydis))
            name = known->usual;
    }
    ZydisMnemonic mnemonic = insn->info.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSX ||
        mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
        strbuf_printf(text, "%.4s%s%s", name, integer_suffix(insn->operands[1].size),
                      integer_suffix(insn->operands[0].size));
    } else if (insn->info.meta.category == ZYDIS_CATEGORY_STRINGOP && text_ends_with(name, "sd")) {
        strbuf_printf(text, "%.4sl", name);
    } else {
        strbuf_printf(text, "%s%s", name, size_suffix(insn, name));
    }
}

void x86_spell_mnemonic(const struct x86_insn *insn, enum x86_syntax syntax, struct strbuf *text)
{
    const char *name = ZydisMnemonicGetString(insn->info.mnemonic);
    if (spell_condition(name, text))
        return;
    if (syntax == X86_SYNTAX_ATT)
        spell_att(insn, name, text);
    else
        strbuf_puts(text, name);
}
