// What translated code, its helpers and their supervisor share: the state of one thread, and the
// tables at the start of the code cache.
//
// Translated code keeps two registers for itself: r10 is scratch, and r11 is the cursor into the
// trace. The program's own r10 and r11 are always up to date in the thread's locals, and its other
// registers, its flags and its stack are the real ones. %gs leads to the thread's state.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/models/trace.h"

#define GUEST_MAX_BLOCKS (1u << 22)
#define GUEST_MAX_LINES (1u << 22)     // of code
#define GUEST_MAX_RESIDENTS (1u << 16) // lines in I1
#define GUEST_MAX_WAYS 32
#define GUEST_JUMP_SLOTS (1u << 16) // indexed by a target's low 16 bits
#define GUEST_BUCKETS (1u << 20)
#define GUEST_CALL_NUMBERS (1u << 16)

// Code is translated twice if there is a region. This bit tells the key of the version that runs
// inside the region from the plain address.
#define GUEST_INSIDE (UINT64_C(1) << 63)

// Why a thread stopped for its supervisor.
#define GUEST_TRAP_MISSING 0   // locals.address has no translation
#define GUEST_TRAP_ATTENTION 1 // it was asked to, and is about to run locals.address
#define GUEST_TRAP_STALE 2     // the code at locals.address has changed
#define GUEST_TRAP_CALL 3      // it is about to make the system call that ends at locals.address

// The helpers' code begins with this. Each is an offset in the code cache; see entries.s.
struct guest_entries {
    uint32_t dispatch;
    uint32_t mismatch;
    uint32_t lookup;
    uint32_t full;
    uint32_t stale;
    uint32_t trapped;
    uint32_t call;
    uint32_t call_check;
    uint32_t call_instruction;
    uint32_t fetch;
    uint32_t count_lanes;
    uint32_t enter_block;
    uint32_t enter_callee;
};

// A translation, in a chain of those that share a bucket.
struct guest_translation {
    uint64_t key;
    uint32_t next;  // the offset of another, or 0
    uint32_t entry; // for indirect jumps
};

// The start of the code cache, which the program can read and execute but not write.
struct guest_code {
    union {
        struct guest_entries entries;
        uint8_t helpers[1 << 16];
    };
    uint8_t is_call_supervised[GUEST_CALL_NUMBERS];
    uint32_t buckets[GUEST_BUCKETS];
};

static inline uint32_t guest_bucket_of(uint64_t key)
{
    return (key >> 4) % GUEST_BUCKETS;
}

// A fetch that may miss I1: see translate/fetch.c.
struct guest_fetch {
    uint64_t address;
    uint32_t tag;
    uint32_t line;      // its number, from 1
    uint32_t resume;    // an offset in the code cache
    uint16_t first_way; // of its set, among the residents
    uint8_t ways;
    uint8_t has_context;
};

// An instruction that works on the lanes that a mask selects.
struct guest_lanes {
    uint64_t all;   // a bit for each lane that it has
    uint32_t block; // which counts the active ones
    uint32_t tag;   // of each lane's access
    uint8_t is_traced;
    uint8_t is_compact;  // the active lanes lie side by side
    uint8_t index_bytes; // of a gather or a scatter; otherwise 0
    uint8_t scale;       // of the index, or else of the lane's number
};

// The calls model counts each block separately in each calling context.
#define GUEST_ROOT_CONTEXT 0
#define GUEST_TRUNCATED_CONTEXT 1 // stands for all that came after the table filled
#define GUEST_FIRST_NODE 2
#define GUEST_NODE_LIMIT (1u << 18)
#define GUEST_FIRST_CONTEXT_SITE (TRACE_MAX_SITES / 2)
#define GUEST_CONTEXT_SITE_LIMIT (TRACE_MAX_SITES / 4)
#define GUEST_MAX_DEPTH (1u << 20)
#define GUEST_NODE_BUCKETS (1u << 18)
#define GUEST_CALL_NODE (1u << 31)

// A block in a context; or, with GUEST_CALL_NODE, the context that a call instruction begins.
struct guest_node {
    uint32_t context;
    uint32_t id; // of the block or the instruction
    uint32_t next;
    uint32_t first_site; // never less than in the node before
    union {
        uint64_t count;
        uint32_t base; // what further calls extend: itself, or for a recursive call its context
    };
};

struct guest_frame {
    uint64_t stack_pointer; // the call is over once rsp is above this
    uint32_t context;
};

struct guest_calls {
    uint32_t node_count; // from GUEST_FIRST_NODE on
    uint32_t site_count;
    uint32_t depth;
    uint32_t context;
    uint32_t block_context; // in which the current block was counted
    uint32_t buckets[GUEST_NODE_BUCKETS];
    struct guest_frame frames[GUEST_MAX_DEPTH];
    struct guest_node nodes[GUEST_NODE_LIMIT + GUEST_MAX_BLOCKS];
};

struct guest_locals {
    uint64_t r10;
    uint64_t r11;
    uint64_t borrowed;   // a register that is lent for one instruction
    int64_t cursor;      // while r11 holds something else
    int64_t limit;       // where a drain is due
    int64_t minus_limit; // for where the flags must be kept
    uint64_t must_stop;  // set before the limit is lowered for that, which a drain may undo
    uint64_t trace_limit;
    uint64_t stamp_count;
    uint64_t fs_base;
    uint64_t rsp; // while a helper runs
    uint64_t helper_stack;
    uint64_t self;
    uint64_t address;
    uint64_t region_rsp; // as the region was entered, or 0 outside it
    uint64_t tag_base;   // what the calls model adds to the current block's tags

    uint64_t lane_mask;
    uint64_t lane_base;
    union {
        int32_t narrow[16];
        int64_t wide[8];
    } lane_indices;

    uint64_t attention; // the thread must stop before any system call
    uint64_t trap;
    uint64_t trap_rax;
    uint64_t trap_rcx;
    uint64_t trap_rsi;
    uint64_t trap_rdi;
    uint64_t is_draining;
    uint64_t code;  // where the cache is
    uint64_t drain; // the models' function
};

// The chunks of the trace that wait for a drain: see supervise/drainers.h. Chunk number n is at
// n % TRACE_CHUNKS, and the thread writes to number `filled`.
struct guest_queue {
    _Alignas(64) _Atomic uint64_t filled;
    _Atomic uint64_t activity; // grows with each chunk, whoever drains it
    _Alignas(64) _Atomic uint64_t drained;
    _Atomic bool is_locked; // by whoever drains chunk number `drained`
    _Alignas(64) _Atomic bool has_drainer;
    _Alignas(64) uint16_t sizes[TRACE_CHUNKS];
};

// The models' state for the thread follows at once, and begins with the trace.
struct guest_thread {
    struct guest_calls calls;
    _Alignas(4096) uint64_t counts[GUEST_MAX_BLOCKS];
    int32_t stamp_places[GUEST_MAX_LINES];   // from %gs, or 0 while the line is not in I1
    int64_t stamps[GUEST_MAX_RESIDENTS];     // set by set: the cursor at each line's last fetch
    uint32_t residents[GUEST_MAX_RESIDENTS]; // and the lines themselves
    uint64_t jumps[GUEST_JUMP_SLOTS];        // an entry that checks the target, or else `lookup`
    uint8_t stack[64 * 1024];
    struct guest_queue queue;
    struct guest_locals locals;
};

// The cursor is GUEST_CURSOR_START + 4 * index, and %gs lies where that puts an entry's tag at
// %gs:(r11) and its address at %gs:(r11,r11). So one register serves both, in short instructions.
#define GUEST_CURSOR_START (-(int64_t)offsetof(struct trace, tags))
#define GUEST_CURSOR_STEP 4
#define GUEST_GS_OFFSET (sizeof(struct guest_thread) + 2 * offsetof(struct trace, tags))

// A member's distance from %gs.
#define GUEST_AT(member) ((int32_t)offsetof(struct guest_thread, member) - (int32_t)GUEST_GS_OFFSET)
#define GUEST_LOCAL(member) GUEST_AT(locals.member)

static inline struct trace *guest_trace(struct guest_thread *thread)
{
    return (struct trace *)(thread + 1);
}

static inline uint64_t guest_entry_index(int64_t cursor)
{
    return (uint64_t)(cursor - GUEST_CURSOR_START) / GUEST_CURSOR_STEP;
}

// The cursor after so many entries of the chunk that is being written.
static inline int64_t guest_cursor_at(const struct guest_thread *thread, uint64_t entries)
{
    uint64_t index = thread->queue.filled % TRACE_CHUNKS * TRACE_CAPACITY + entries;
    return GUEST_CURSOR_START + (int64_t)index * GUEST_CURSOR_STEP;
}

static inline uint64_t guest_entry_count(const struct guest_thread *thread, int64_t cursor)
{
    return (uint64_t)(cursor - guest_cursor_at(thread, 0)) / GUEST_CURSOR_STEP;
}

// Makes all the stamps older than any that is yet to come, if the cursor goes back this far.
static inline void guest_age_stamps(struct guest_thread *thread, int64_t distance)
{
    int64_t *end = thread->stamps + thread->locals.stamp_count % (GUEST_MAX_RESIDENTS + 1);
#pragma GCC unroll 4
    for (int64_t *stamp = thread->stamps; stamp < end; stamp++)
        *stamp -= distance + 1;
}

// Moves a parked cursor to the start of the chunk that is to be written.
static inline void guest_begin_chunk(struct guest_thread *thread)
{
    int64_t start = guest_cursor_at(thread, 0);
    if (start <= thread->locals.cursor)
        guest_age_stamps(thread, thread->locals.cursor - start);
    thread->locals.cursor = start;
}

static inline void guest_set_limit(volatile struct guest_locals *locals, int64_t limit)
{
    locals->limit = limit;
    locals->minus_limit = -limit;
}
