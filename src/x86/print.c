#include "x86/decode.h"
#include "x86/mnemonic.h"
#include "x86/operands.h"

static void init_formatter(ZydisFormatter *formatter, enum x86_syntax syntax)
{
    bool is_intel = syntax == X86_SYNTAX_INTEL;
    ZydisFormatterInit(formatter,
                       is_intel ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, is_intel);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS,
                              ZYDIS_SIGNEDNESS_AUTO);

    static const ZydisFormatterProperty paddings[] = {
        ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
        ZYDIS_FORMATTER_PROP_DISP_PADDING,
        ZYDIS_FORMATTER_PROP_IMM_PADDING,
    };
    array_foreach (padding, paddings)
        ZydisFormatterSetProperty(formatter, *padding, ZYDIS_PADDING_DISABLED);
}

static bool find_named_address(const struct x86_insn *insn, uint64_t *address)
{
    *address = insn->target;
    if (insn->info.raw.imm[0].is_relative)
        return true;
    x86_foreach_operand (operand, insn) {
        if (x86_fixed_address(insn, operand, address))
            return true;
    }
    return false;
}

static void append_address(const struct x86_insn *insn, const struct x86_print_options *options,
                           const char *number, struct strbuf *text)
{
    uint64_t address;
    bool is_named = options->name_address && find_named_address(insn, &address) &&
                    options->name_address(options->context, address, text);
    if (!is_named)
        strbuf_puts(text, number);
}

// AT&T syntax tells `jmp *slot` from `jmp label` by a star, which Zydis prints for some forms only.
static bool needs_star(const struct x86_insn *insn, enum x86_syntax syntax)
{
    return syntax == X86_SYNTAX_ATT &&
           (insn->flow == X86_FLOW_INDIRECT_JUMP || insn->flow == X86_FLOW_INDIRECT_CALL);
}

void x86_print(const struct x86_insn *insn, const struct x86_print_options *options,
               struct strbuf *text)
{
    ZydisFormatter formatter;
    init_formatter(&formatter, options->syntax);

    char buffer[512];
    const ZydisFormatterToken *token;
    // A long nop's operands only make up its length.
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_NOP ||
        ZYAN_FAILED(ZydisFormatterTokenizeInstruction(
            &formatter, &insn->info, insn->operands, insn->info.operand_count_visible, buffer,
            sizeof buffer, insn->address, &token, NULL))) {
        strbuf_puts(text, ZydisMnemonicGetString(insn->info.mnemonic));
        return;
    }

    ZydisTokenType previous = ZYDIS_TOKEN_INVALID;
    do {
        ZydisTokenType type;
        ZyanConstCharPointer value;
        ZydisFormatterTokenGetValue(token, &type, &value);
        if (type == ZYDIS_TOKEN_MNEMONIC)
            x86_spell_mnemonic(insn, options->syntax, text);
        else if (type == ZYDIS_TOKEN_ADDRESS_ABS)
            append_address(insn, options, value, text);
        else if (strcmp(value, "*") != 0 || options->syntax != X86_SYNTAX_ATT)
            strbuf_puts(text, value);
        if (previous == ZYDIS_TOKEN_MNEMONIC && needs_star(insn, options->syntax))
            strbuf_putc(text, '*');
        previous = type;
    } while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
}
