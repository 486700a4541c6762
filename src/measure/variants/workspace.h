// What the copies of a loop keep for each thread. It lies in memory that payoff shares with the
// trial, and the thread finds its own through the gs segment, which Linux programs leave unused.
#pragma once

#include "base/granules.h"
#include "x86/regs.h"

#define MOST_COPIES 128
#define MOST_WALKS 4
#define SLOT_BYTES 16384

// A logging copy fills a ring with records: an address, and in the top 16 bits who made it. A
// branch records 0 as it is reached, and 1 if it is then not taken.
#define RING_RECORDS 65536
#define RECORD_TAG_SHIFT 48
#define TAG_ENTRY 1
#define TAG_ITERATION 2
#define TAG_FIRST_INSN 3

// What a thread has done in one copy. Only the count of entries is kept in a batched copy.
struct tally {
    uint64_t entries;
    uint64_t ticks;   // of the time-stamp counter
    int64_t progress; // of whatever counts the iterations
    uint64_t exits;   // at the loop's own end
    uint64_t calls;   // exits for something that a copy cannot hold
};

// A pointer that walks through memory in place of an access group's own.
struct walk_cursor {
    uint64_t at;
    uint64_t low;
    uint64_t limit; // an entry to the loop finds it past this, and takes it back to `low`
};

struct workspace {
    uint64_t next; // the copy that the thread runs when it next comes to the header
    uint64_t slots_address;
    uint64_t ring_address;
    uint16_t ring_position;
    uint64_t scratch[3];
    uint64_t borrowed[X86_GPR_COUNT];
    uint64_t iterations;  // where no register can count them
    uint64_t minus_start; // negated, so that an exit can subtract without changing the flags
    uint64_t minus_count;
    struct walk_cursor cursors[MOST_WALKS];
    struct tally tallies[MOST_COPIES];
    _Alignas(LINE_BYTES) uint8_t slots[SLOT_BYTES]; // where accesses go to stay in L1
};

// An operand for x86/assembly.h.
#define IN_WORKSPACE(field) \
    asm_mem(ZYDIS_REGISTER_GS, (int64_t)offsetof(struct workspace, field), 8)
