// A structure's layout with what each member costs, and a better one.
#pragma once

#include "analyze/data/costs.h"
#include "base/strbuf.h"

struct member_use {
    const struct run_member *member;
    double cost;
    bool is_hot;        // the code that stalls on the structure uses it, though it may cost nothing
    int64_t hole_after; // bytes
};

struct structure {
    uint32_t type;
    int64_t size;
    double cost;                    // in user mode, as are its members'
    uint32_t main_loop;             // that has most of that, if one has a large part
    VEC(struct member_use) members; // by start
    int64_t hot_bytes;
    int64_t hole_bytes;
    unsigned hot_lines; // that the hot members lie in, if the structure starts one

    // The positions of the members in a better order. Empty if there is none.
    struct u32_vec order;
    int64_t ordered_size;
    unsigned ordered_hot_lines;

    int64_t split_size; // of a structure of the hot members alone; 0 if a split would gain little
};

// With a `loop`, the hot members are those that it uses. Otherwise they are those of every loop
// and instruction that has a fair part of the structure's cost, but for a loop that sets it up.
void structure_init(struct structure *structure, const struct run *run,
                    const struct data_costs *costs, uint32_t type, uint32_t loop);
void structure_deinit(struct structure *structure);

// Appends "a, b and c".
void structure_name_members(const struct structure *structure, bool are_hot, struct strbuf *names);
