// What translated code tells the hardware models.
//
// Each thread appends entries to a trace of its own, in program order: an address and a 32-bit tag
// at the same index of two arrays. A tag is known when the code is translated, so an entry costs
// two stores and leaves the flags alone. The drain feeds the entries to the models, which count
// what they find against each entry's site.
#pragma once

#include <stdint.h>

// A drain is due once a chunk holds models_plan.trace_limit entries, which is at most TRACE_LIMIT.
// Up to TRACE_SLACK more may be added first, so not every block need check.
#define TRACE_LIMIT 2048
#define TRACE_SLACK 1024
#define TRACE_CAPACITY (TRACE_LIMIT + TRACE_SLACK)

// A thread that drains for itself stays in one chunk. While another core drains, it goes round
// them all. They outgrow that core's L2, as taking lines back from there would slow the thread.
#define TRACE_CHUNKS 128

struct trace {
    uint64_t addresses[TRACE_CHUNKS * TRACE_CAPACITY + 8]; // a drain may look just past the last
    uint32_t tags[TRACE_CHUNKS * TRACE_CAPACITY];
};

// A site is one thing that one instruction does: its fetch, one of its memory operands, or its
// branch. The translator numbers them densely from 1. Site 0 is simulated and never reported.
#define TRACE_SITE_SHIFT 9
#define TRACE_MAX_SITES (1u << (32 - TRACE_SITE_SHIFT))

#define TRACE_MAX_SIZE 64u
#define TRACE_SIZE_MASK 0x3fu // the size less 1
#define TRACE_FETCH 0x40u
#define TRACE_BRANCH 0x80u
#define TRACE_STORE 0x100u

// In a branch's tag, in place of a size.
#define TRACE_TAKEN 0x1u
#define TRACE_INDIRECT 0x2u
#define TRACE_PAYER 0x4u

// A load or a store of 1 to TRACE_MAX_SIZE bytes. An operand that is read and then written is one
// entry, a store. A gather or a scatter is one entry for each active lane.
static inline uint32_t trace_data_tag(uint32_t site, uint32_t size, int is_store)
{
    return site << TRACE_SITE_SHIFT | (is_store ? TRACE_STORE : 0) | (size - 1);
}

// The fetch of `size` bytes of code. The drain keeps I1 itself, so any fetch may be entered, and
// one must be unless its line was the last to be fetched in its I1 set. With the TLB model, one
// must also be entered if its page is not that of the last fetch.
static inline uint32_t trace_fetch_tag(uint32_t site, uint32_t size)
{
    return site << TRACE_SITE_SHIFT | TRACE_FETCH | (size - 1);
}

// A translator that keeps I1 itself enters the misses alone, with these bits set in their tags.
#define TRACE_MISSED_FETCH (TRACE_FETCH | TRACE_STORE)

// Such a translator may also enter this, with address 0, to no effect.
#define TRACE_FILLER TRACE_FETCH

// Branches are entered only for the branch model. They are told apart by site, so a branch should
// keep its site in every translation. The address of a conditional one is not read.
static inline uint32_t trace_conditional_tag(uint32_t site, int is_taken)
{
    return site << TRACE_SITE_SHIFT | TRACE_BRANCH | (is_taken ? TRACE_TAKEN : 0);
}

// An indirect jump or call, but not a return. Its address is the target.
static inline uint32_t trace_indirect_tag(uint32_t site)
{
    return site << TRACE_SITE_SHIFT | TRACE_BRANCH | TRACE_INDIRECT;
}

// No branch itself: it names the site at which the next one's misprediction is counted.
static inline uint32_t trace_payer_tag(uint32_t site)
{
    return trace_indirect_tag(site) | TRACE_PAYER;
}

static inline uint32_t trace_site(uint32_t tag)
{
    return tag >> TRACE_SITE_SHIFT;
}

// The address of an access's last byte.
static inline uint64_t trace_last_byte(uint64_t address, uint32_t tag)
{
    return address + (tag & TRACE_SIZE_MASK);
}
