// Works back from an indirect jump to the table that it reads. Private to this folder.
#pragma once

#include "x86/cfg.h"

// A jump's target is `base` plus an entry of the table.
struct table_use {
    uint64_t table;
    uint64_t base;
    uint8_t entry_size; // 4 (signed) or 8
    uint32_t count;     // the entries that a bounds check lets through, or 0 if none was found
};

struct jump_tracer {
    const struct x86_cfg *cfg; // may be linked anew between calls
    uint32_t *writes;          // what each instruction writes, filled in on demand
    struct u32_vec visits;     // for each block, the search that last came by
    struct u32_vec queue;
    uint32_t search;
    int64_t fuel; // keeps all the searches together linear in the function's size
};

void jump_tracer_init(struct jump_tracer *tracer, const struct x86_cfg *cfg);
void jump_tracer_deinit(struct jump_tracer *tracer);

// The result is a likely reading of the code: check it against the table's contents.
bool jump_tracer_find_table(struct jump_tracer *tracer, uint32_t jump, struct table_use *use);
