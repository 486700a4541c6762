// Translates the code of one address space, on demand, into code that also counts and traces.
//
// Instructions are copied, so the host runs whatever it has. A translation is a superblock: it has
// one entry, goes on past conditional branches, and ends at any other transfer of control.
// Calls push the program's own return addresses, so its stack is just as it would be natively.
#pragma once

#include "base/error.h"
#include "simulate/translate/code_cache.h"
#include "simulate/translate/code_map.h"
#include "simulate/translate/inventory.h"

struct translator {
    const struct models_config *config;
    struct code_cache cache;
    struct code_map map;
    struct inventory inventory;
    struct id_map flag_verdicts;   // whether the code at an address replaces the flags
    struct superblock *superblock; // room to work in
};

enum translate_result {
    TRANSLATE_DONE,
    TRANSLATE_NO_CODE,     // the address is not executable
    TRANSLATE_UNDECODABLE, // the bytes there are no known instruction
    TRANSLATE_REFUSED,     // see usage_obstacle()
    TRANSLATE_FULL,
};

// `memory` is for the code cache. Borrows the rest; `region` may be NULL.
void translator_init(struct translator *translator, const struct models_config *config,
                     void *memory, struct address_space *space, struct sim_region *region);
void translator_deinit(struct translator *translator);

// Frees what only running code needs. All that is left to do is to read the inventory.
void translator_finish(struct translator *translator);

// Translates the code for `key`, and some that is likely to follow it. `tid` is any live thread.
enum translate_result translator_provide(struct translator *translator, pid_t tid, uint64_t key);

// Says that executable memory is being unmapped or changed.
void translator_forget_mappings(struct translator *translator);

// Names the instruction at `address`, with its module, and says why it cannot be translated.
MUST_CHECK struct error *translator_explain(struct translator *translator, pid_t tid,
                                            uint64_t address);
