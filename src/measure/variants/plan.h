// What a variant does to each instruction of a loop.
//
// A recipe is first applied blindly. Then whatever the loop's branches, or the addresses that are
// still used, depend on is put back. So a variant takes the same paths as the original, and touches
// no memory that the original could not.
//
// A branch on data that the access log saw go only one way, such as a check for errors, need not
// hold a variant back: it is made to go that way always.
#pragma once

#include "measure/variants/access_log.h"
#include "run/recipe.h"

enum form {
    FORM_WHOLE,
    FORM_DROPPED,
    FORM_ACCESS_ONLY,   // a plain load in place of arithmetic on memory
    FORM_NO_ACCESS,     // a register in place of its memory operand
    FORM_STORE_AS_LOAD, // a load from where it would store
    FORM_ALWAYS_TAKEN,  // a jump in place of a branch
};

enum destination {
    AT_REAL,
    AT_SLOT,      // a place of its own in the workspace
    AT_WALK,      // a cursor that stands in for its group
    AT_ALIGNED,   // the multiple of its size just below
    AT_NO_RETURN, // it loads as before, but stores to a slot
};

struct edit {
    enum form form;
    enum destination destination;
    bool multiplies;      // in place of dividing
    int64_t offset;       // of its slot, from its cursor, or from its real address
    int64_t store_offset; // of a second slot, if it both loads and stores
    int64_t ahead;        // how far on to prefetch; 0 for not at all
    uint32_t indexed;     // if not 0, it loads an index, and this later access is prefetched
};

struct walk {
    uint32_t group;
    ZydisRegister cursor;
    int64_t step;
    uint64_t low;
    uint64_t range;
    uint64_t overrun; // how far past the range one instance of the loop may take it
};

struct plan {
    const struct subject *subject;
    const struct access_log *access_log;
    struct edit *edits;  // one for each instruction
    x86_reg_set cleared; // registers that are zeroed at the header
    struct walk walks[MOST_WALKS];
    size_t walk_count;

    // Registers that the loop does not use, or ZYDIS_REGISTER_NONE.
    ZydisRegister counter;
    ZydisRegister slot_base;
    ZydisRegister temporary;
    x86_reg_set spare; // those that are left

    enum {
        PLAN_WHOLE,
        PLAN_PARTIAL, // some of the recipe had to be undone
        PLAN_BLOCKED, // all of one of its changes had to be
        PLAN_EMPTY,   // one of its changes has nothing to apply to
    } outcome;
};

// The access log may be empty for REF.
struct plan plan_make(const struct access_log *access_log, struct recipe recipe);
void plan_deinit(struct plan *plan);

// Whether it writes over data other than the loop's own results.
bool plan_scribbles(const struct plan *plan);

// For the files of this module: applies one change blindly. Returns false if there is an
// instruction that the change is about but cannot be applied to.
bool plan_apply(struct plan *plan, enum change change, unsigned group);

// Adds prefetches for a group, if its addresses can be known in advance.
bool plan_prefetch(struct plan *plan, const struct access_group *group);

// Gives a group a cursor that walks through consecutive addresses. With `is_packed` it covers only
// as many bytes as the loop uses.
bool plan_walk(struct plan *plan, const struct access_group *group, bool is_packed);
