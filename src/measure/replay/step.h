// An instruction, boiled down to what reading a trace needs.
#pragma once

#include "simulate/translate/usage.h"
#include "x86/operands.h"

// In a set of registers.
#define STEP_FLAGS ((x86_reg_set)1 << 63)

// How the words that a trace has for an access give its address.
enum step_addressing {
    STEP_FIXED,    // none: it is `offset`
    STEP_COMPUTED, // one, to which `offset` is added
    STEP_REPEATED, // two: the pointer before and after a string instruction
    STEP_GATHERED, // one for the base, and then a vector of indices
};

struct step_access {
    uint64_t offset;
    uint16_t bytes;
    uint8_t addressing;
    uint8_t words; // in the trace
    uint8_t lanes; // STEP_GATHERED, as are the next two
    uint8_t index_bytes;
    uint8_t scale;
    bool is_read;
    bool is_written;
    bool is_thread_local;
    bool is_optional; // masked, or a prefetch, so there may be no memory at its address
};

struct step {
    uint64_t address;
    uint32_t site;
    uint32_t function;
    x86_reg_set reads;
    x86_reg_set writes;
    x86_reg_set address_reads;
    uint8_t length;
    uint8_t flow;    // an enum x86_flow
    uint8_t latency; // in cycles, on a typical processor, without that of a load
    uint8_t access_count;
    struct step_access accesses[USAGE_MAX_ACCESSES];
};

// Fills in all but the site and function. Also gives the operand of each access.
void step_describe(const struct x86_insn *insn, struct step *step,
                   const ZydisDecodedOperand *operands[USAGE_MAX_ACCESSES]);
