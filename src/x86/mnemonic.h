// Mnemonics as compilers write them and objdump shows them, which is not always as Zydis does.
#pragma once

#include "x86/decode.h"

// Appends the mnemonic, with any suffix that AT&T syntax needs to tell an operand's size.
void x86_spell_mnemonic(const struct x86_insn *insn, enum x86_syntax syntax, struct strbuf *text);
