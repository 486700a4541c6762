// Unwind rules in the form that cfi_step() runs, and the two ways of making one.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "binary/cfi_expression.h"
#include "binary/go_table.h"

#define CFI_CALLEE_SAVED \
    (1u << X86_RBX | 1u << X86_RBP | 1u << X86_R12 | 1u << X86_R13 | 1u << X86_R14 | 1u << X86_R15)

enum rule_kind {
    RULE_NONE,
    RULE_ROOT,
    RULE_SIMPLE,  // all but a few: see struct cfi_rule
    RULE_GENERAL, // see struct general_rule
    RULE_SCANNED, // see x86/frame_scan.h
    RULE_CLONE,   // just after the clone system call: simple in the parent, the root in the child
};

struct expression {
    const Dwarf_Op *ops;
    size_t count;    // 0 where the rule does not restore the register
    bool is_address; // of the value, and not the value itself
};

struct general_rule {
    struct expression cfa;
    struct expression registers[CFI_IP + 1];
    bool is_signal_frame;
};

// In a simple rule the CFA is a register plus an offset, and is the caller's stack pointer. The
// return address is just below it, and callee-saved registers are whole words below that.
struct cfi_rule {
    uint8_t kind;
    uint8_t cfa_register;
    uint8_t saved_count;
    int32_t cfa_offset;
    union {
        struct {
            uint8_t gpr;
            uint8_t words_below_cfa;
        } saved[6];
        const struct general_rule *general;
        const struct x86_caller *scanned;
    };
};

// The rule that `table` has for `address`, with any general part in `arena`.
// False if `table` is NULL or does not cover the address.
bool cfi_rule_compile(Dwarf_CFI *table, uint64_t address, struct arena *arena,
                      struct cfi_rule *rule);

// Works out rules for code that has no CFI, from its instructions.
struct cfi_deducer {
    const struct image *image;
    Dwarf_CFI *eh_frame;
    struct arena *arena; // for the rules
    struct go_table go;
    bool has_starts;
    struct code_symbol_vec functions; // by address
    struct id_map starts;             // the set of addresses at which functions begin
};

void cfi_deducer_deinit(struct cfi_deducer *deducer);

// False for code that is not Go's.
bool cfi_deduce_go(struct cfi_deducer *deducer, uint64_t address, bool is_return,
                   struct cfi_rule *rule);
struct cfi_rule cfi_deduce(struct cfi_deducer *deducer, uint64_t address, bool is_return);
