// What the numbers in translated code stand for: the instructions, blocks and sites of one address
// space. It only grows, so counts made by code that has since been discarded keep their meaning.
// Ids count from 1, and 0 means none.
#pragma once

#include "base/address_map.h"
#include "catalog/maps/origin.h"
#include "simulate/models/metrics.h"
#include "simulate/translate/usage.h"

// Work that is counted apart from an instruction's executions: once for each active lane or for
// each repetition of a string instruction.
enum extra_work {
    EXTRA_ACCESSES = 1 << 0,
    EXTRA_FLOPS = 1 << 1,
};

// One record serves every translation of the same bytes at the same place.
struct sim_instruction {
    const struct code_origin *origin;
    uint64_t address; // as the origin's kind defines it
    uint32_t hash;    // of its bytes
    uint32_t fetch_site;
    uint32_t first_site; // of its accesses, and then of its branch
    uint16_t bytes_loaded;
    uint16_t bytes_stored;
    uint8_t reads;
    uint8_t writes;
    uint8_t extra_work;
    bool is_conditional;
    bool is_indirect; // a jump or a call, but not a return
    struct arithmetic arithmetic;
};

struct sim_site {
    uint32_t instruction;
    enum site_role role;
};

// Instructions that run one after another and share a counter. A block's members and sites end
// where the next block's begin.
struct sim_block {
    uint32_t first_member;
    uint32_t first_site;
    uint32_t passed_branch; // the conditional branch that alone leads here, by not being taken
    uint32_t extra_of;      // the instruction whose extra work this counts
};

struct inventory {
    VEC(struct sim_instruction) instructions;
    VEC(struct sim_site) sites;
    VEC(struct sim_block) blocks;
    struct u32_vec members;        // instructions, block by block
    struct u32_vec block_sites;    // likewise, and only for the calls model
    struct id_map lines;           // of code, numbered by position
    struct address_map by_address; // the latest instruction at each live address
};

void inventory_init(struct inventory *inventory);
void inventory_deinit(struct inventory *inventory);

// Whether there are ids enough for one more translation.
bool inventory_has_room(const struct inventory *inventory);

// The id of an instruction, whose place in `origin` is `address`.
uint32_t inventory_instruction(struct inventory *inventory, const struct x86_insn *insn,
                               const uint8_t *bytes, const struct usage *usage,
                               const struct code_origin *origin, uint64_t address);

uint32_t inventory_fetch_site(struct inventory *inventory, uint32_t instruction);

// A number from 1 for a line of code, given its address over the line size.
uint32_t inventory_line(struct inventory *inventory, uint64_t line);

// Begins a block, to which further members and sites belong.
uint32_t inventory_add_block(struct inventory *inventory, uint32_t passed_branch,
                             uint32_t extra_of);

// The instructions of a block.
const uint32_t *inventory_members(const struct inventory *inventory, uint32_t block, size_t *count);
