// Where a loop's accesses go, from the addresses that a copy of it recorded.
#pragma once

#include "measure/variants/subject.h"
#include "measure/variants/workspace.h"
#include "run/rows.h"

#define ACCESS_LOG_UNKNOWN RUN_UNKNOWN

// One instruction's accesses.
struct access {
    uint64_t count;    // 0 if it never ran, or is not one that subject_insn_moves()
    uint64_t arrivals; // of a branch
    uint64_t falls;    // of those, how many did not take it
    uint64_t last;     // its last address
    uint64_t low;
    uint64_t high;
    int64_t stride;     // ACCESS_LOG_UNKNOWN unless most steps agree
    int64_t outer_step; // likewise
    uint64_t splits;
    uint64_t aliased;
    int misalignment; // bytes past a multiple of its size; -1 if that varies
    uint32_t group;   // from 1; 0 if it is in none, because it does not move
    int64_t offset;   // from the address of its group's first instruction
};

struct access_group {
    struct run_access_group row; // but for the loop
    uint32_t leader;             // its first instruction
    uint64_t low;
};

struct access_log {
    const struct subject *subject;
    struct u64_vec records; // oldest first, with a 0 after each ring
    uint64_t iterations;
    struct access *accesses; // one for each instruction
    VEC(struct access_group) groups;
};

struct access_log access_log_of(const struct subject *subject);
void access_log_deinit(struct access_log *access_log);

// `position` is where the next record would have gone.
void access_log_add_ring(struct access_log *access_log, const uint64_t ring[static RING_RECORDS],
                         size_t position);

// Works out the accesses from all the rings, and then the groups.
void access_log_follow_accesses(struct access_log *access_log);
void access_log_form_groups(struct access_log *access_log);

// For the files that read the records.

static inline uint64_t record_address(uint64_t record)
{
    return record & ((UINT64_C(1) << RECORD_TAG_SHIFT) - 1);
}

// The instruction that made a record, or X86_NONE for a mark.
static inline uint32_t record_insn(const struct access_log *access_log, uint64_t record)
{
    uint64_t index = (record >> RECORD_TAG_SHIFT) - TAG_FIRST_INSN;
    return index < access_log->subject->insns.count ? (uint32_t)index : X86_NONE;
}

static inline unsigned access_size(const struct subject_insn *insn)
{
    return MAX(insn->traits.load_bytes, insn->traits.store_bytes);
}
