// The unwind rules that a runtime gives for its generated code, in its jitdump file. The sampler
// reads them itself, since it cannot wait for the recorder, which reads the names there.
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "binary/cfi.h"

struct jit_piece {
    struct address_range range;
    off_t table_offset;  // of its .eh_frame in the file
    uint64_t table_size; // 0 if it has none
    struct image *image; // these two are made on first use
    struct cfi *cfi;
};

// A zeroed one is ready to use.
struct jit_rules {
    VEC(struct jit_piece) pieces; // in the order of loading, from the first that has rules
    struct jit_piece next;        // rules come just before their code
    off_t offset;                 // of the first record that is yet to be read
};

struct jit_rule {
    struct cfi *cfi; // NULL if there is none; it lives until jit_rules_deinit()
    uint64_t bias;
};

void jit_rules_deinit(struct jit_rules *rules);

// Reads what is new in the file `fd`, and gives the rules of the code last loaded at `address`.
struct jit_rule jit_rules_find(struct jit_rules *rules, int fd, uint64_t address);
