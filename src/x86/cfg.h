// The control-flow graph of one function, built from its bytes alone in near-linear time.
//
// Every byte of the function's ranges lies in one instruction, and every instruction in one block:
// padding, landing pads and bytes that do not decode too. A call ends a block only if it never
// returns. A jump out of the ranges is a tail call, and makes no edge. An indirect jump whose table
// is not found is taken to lead to every block that nothing else leads to.
// A built graph never changes, so threads may share it.
#pragma once

#include "base/vec.h"
#include "x86/decode.h"

// No instruction, block or loop.
#define X86_NONE UINT32_MAX

struct x86_range {
    uint64_t start;
    uint64_t end; // one past the last byte
};

// The program around a function. It must outlive the graphs that are built on it.
struct x86_program {
    // The bytes at `address`, code or data, with in *size how many follow; or NULL. They must stay
    // valid as long as the graph is used.
    const uint8_t *(*bytes_at)(void *context, uint64_t address, size_t *size);
    // May be NULL. Whether the function at `target` is known never to return. For a call through a
    // RIP-relative pointer, such as a GOT slot, `target` is the pointer's address.
    bool (*never_returns)(void *context, uint64_t target);
    void *context;
};

struct x86_cfg_insn {
    uint64_t address;
    uint32_t block;
    uint8_t length;
    uint8_t flow;      // an enum x86_flow
    uint16_t mnemonic; // a ZydisMnemonic; ZYDIS_MNEMONIC_INVALID where bytes do not decode
};

// Blocks, by their place in the graph, each at most once.
struct x86_edges {
    uint32_t *items;
    uint32_t count;
};

struct x86_block {
    uint32_t first_insn;
    // 0 in a dispatch block, which stands between computed jumps and the targets that they share.
    // It keeps the edges few, and gives a threaded interpreter's loop its header.
    uint32_t insn_count;
    struct x86_edges successors;
    struct x86_edges predecessors;
    bool is_padding; // fills a gap and never runs; has no edges
};

struct x86_cfg {
    struct x86_program program;
    VEC(struct x86_cfg_insn) insns; // by address
    VEC(struct x86_block) blocks;   // by address, then the dispatch blocks
    uint32_t entry;                 // a block; X86_NONE if the entry's bytes cannot be read
    uint32_t unresolved_jumps;      // indirect jumps with no table found that are not tail calls
    uint32_t *edge_storage;
};

// The function is entered at the start of the first range; the others, in any order, are its
// .cold parts. Never fails: what cannot be read is left out.
struct x86_cfg *x86_cfg_create(const struct x86_program *program, const struct x86_range *ranges,
                               size_t range_count);
void x86_cfg_destroy(struct x86_cfg *cfg);
DEFINE_AUTO_PTR(struct x86_cfg, x86_cfg_destroy)

// The instruction or block that holds the byte at `address`, or X86_NONE.
uint32_t x86_cfg_insn_at(const struct x86_cfg *cfg, uint64_t address);
uint32_t x86_cfg_block_at(const struct x86_cfg *cfg, uint64_t address);

// Decodes the instruction at `index` in full. False where the bytes do not decode.
bool x86_cfg_decode(const struct x86_cfg *cfg, uint32_t index, struct x86_insn *insn);

// Declares `block` as a pointer to each block number in a struct x86_edges in turn.
#define x86_foreach_edge(block, edges) \
    for (const uint32_t *block = (edges)->items; block < (edges)->items + (edges)->count; block++)

// One past the block's last instruction.
static inline uint32_t x86_block_end(const struct x86_block *block)
{
    return block->first_insn + block->insn_count;
}
