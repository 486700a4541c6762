// The state that the steps of building a graph share. Private to this folder.
#pragma once

#include "x86/cfg.h"

// What is known of an instruction while the graph is built.
struct insn_note {
    // Where a direct branch, jump or call leads; for one through a RIP-relative pointer, the
    // pointer's address; else 0.
    uint64_t target;
    uint32_t target_insn; // of a direct branch or jump within the function, or X86_NONE
    bool is_target;       // of a jump of any kind, or the entry
    bool never_returns;   // of a call
};

// The places that one or more indirect jumps lead to.
struct jump_table {
    uint64_t address;       // 0 for the guessed targets of unresolved jumps
    struct u32_vec jumps;   // instructions
    struct u32_vec targets; // instructions, each once
};

struct cfg_builder {
    struct x86_cfg *cfg;
    VEC(struct x86_range) ranges;  // sorted and disjoint
    VEC(struct insn_note) notes;   // one for each instruction
    struct u32_vec open_jumps;     // indirect jumps that have no table yet
    struct u64_vec data_addresses; // that the code takes or indexes: a table may begin at each
    VEC(struct jump_table) tables;
    uint32_t entry_insn;
};

// Decodes the ranges into instructions and their notes.
void cfg_sweep(struct cfg_builder *builder);

// Makes the blocks and edges anew from the notes and tables.
void cfg_link(struct cfg_builder *builder);

// Finds the tables of open jumps, and links the graph again with them.
void cfg_resolve_jump_tables(struct cfg_builder *builder);

// Marks the calls that do not return, by the evidence of the code. Returns whether it found any.
bool cfg_infer_dead_ends(struct cfg_builder *builder);

// Whether the next instruction of the graph begins where this one ends.
static inline bool has_adjacent_insn(const struct x86_cfg *cfg, uint32_t index)
{
    const struct x86_cfg_insn *insn = &cfg->insns.items[index];
    return index + 1 < cfg->insns.count && insn[1].address == insn->address + insn->length;
}

static inline bool is_known_not_to_return(const struct x86_program *program, uint64_t target)
{
    return target && program->never_returns && program->never_returns(program->context, target);
}
