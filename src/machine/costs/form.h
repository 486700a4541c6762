// An instruction's form is all that its cost depends on: the mnemonic, and the kinds and widths of
// its operands, but not which registers they are. Its name is the key to a cost table:
//
//     vaddpd ymm,ymm,m256[i]     the address has an index
//     lea r64,[b+i*s+d]
//     xor r32,same               an idiom, which does not read its sources
#pragma once

#include "base/hash_index.h"
#include "base/vec.h"
#include "x86/decode.h"

// Every conditional or unconditional jump has this form.
#define FORM_BRANCH "jcc"

struct insn_form {
    char name[80];
    uint8_t example[ZYDIS_MAX_INSTRUCTION_LENGTH]; // an instruction of this form
    uint8_t length;
    bool is_unaligned; // its vector in memory lies off its natural boundary
};

// A push or pop has the form of the store or load that it makes.
struct insn_form insn_form_of(const struct x86_insn *insn, const uint8_t *bytes);

// Encodes `request`, and decodes that into `insn`. False if there is no such instruction.
bool insn_form_encode(const ZydisEncoderRequest *request, struct x86_insn *insn,
                      struct insn_form *form);

void insn_form_make_unaligned(struct insn_form *form);

// Whether the result is the same whatever the source registers hold, as for `pcmpeqd xmm0, xmm0`.
bool insn_is_idiom(const struct x86_insn *insn);

// Distinct forms, in the order added. A zeroed set is empty and ready to use.
struct form_set {
    VEC_FIELDS(struct insn_form);
    struct hash_index index;
};

void form_set_deinit(struct form_set *set);
void form_set_add(struct form_set *set, const struct insn_form *form);
