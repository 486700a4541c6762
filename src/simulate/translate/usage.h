// What the translator must know of an instruction: whether it can be translated, which memory and
// flags it uses, and how much arithmetic it does. docs/reference.md has the rules for counting.
#pragma once

#include "x86/decode.h"

#define USAGE_MAX_ACCESSES 2

struct access {
    const ZydisDecodedOperand *operand;
    int32_t offset; // from the address that the operand names before the instruction runs
    uint16_t bytes; // of one lane, if it goes by lane
    bool is_read;
    bool is_written;
};

enum lane_mask {
    MASK_NONE,
    MASK_REGISTER, // k1 to k7
    MASK_SIGNS,    // the top bit of each element of a vector
};

// The lanes of a masked instruction, a gather or a scatter.
struct lanes {
    enum lane_mask mask;
    ZydisRegister mask_register;
    uint8_t count;
    uint8_t index_bytes; // of a gather or a scatter; otherwise 0
    bool govern_access;  // each active lane is one access
    bool govern_flops;
    bool is_compact; // the active lanes lie side by side in memory
};

struct arithmetic {
    uint8_t flops;         // of one lane, if they go by lane
    uint8_t element_bytes; // 10 for x87
    uint8_t vector_bytes;  // 0 if scalar
};

enum flag_use {
    FLAGS_UNTOUCHED, // or only some of the status flags are written, or not always
    FLAGS_READ,
    FLAGS_REPLACED,
};

struct usage {
    struct access accesses[USAGE_MAX_ACCESSES]; // reads first
    unsigned access_count;
    struct lanes lanes;
    struct arithmetic arithmetic;
    uint16_t read_gprs; // a bit for each; a register that is written in part is read too
    uint16_t written_gprs;
    enum flag_use flags;
    bool is_repeated; // a string instruction with a rep prefix
};

// Why the instruction cannot be translated, in words that follow "because"; or NULL.
const char *usage_obstacle(const struct x86_insn *insn);

enum flag_use usage_of_flags(const struct x86_insn *insn);

// Points into `insn`.
void usage_of(const struct x86_insn *insn, struct usage *usage);
