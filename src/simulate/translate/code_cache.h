// The translations of one address space: where they lie, how they are chained, and what a fault in
// them means. The program's threads may be running them throughout.
//
// Places are offsets from the start of the cache. A key is an address, perhaps with GUEST_INSIDE.
#pragma once

#include "base/map.h"
#include "runtime/guest/state.h"
#include "simulate/translate/emit.h"

#define CODE_CACHE_SIZE (1024 * MIB)

struct translation {
    uint32_t entry;      // for direct jumps; 0 while there is no translation
    uint32_t size;       // of the program's code
    uint32_t record;     // its struct guest_translation
    uint32_t stub;       // where jumps go meanwhile, or 0
    uint32_t first_link; // of those jumps, in `links`
};

struct waiting_link {
    uint32_t place;
    uint32_t next;
};

// A translated instruction that can fault on the program's behalf, and the way from the state there
// to the program's own.
struct fault_point {
    uint64_t address; // where the program stands
    uint32_t place;
    uint32_t block;
    uint8_t done;          // of the block's instructions
    uint8_t entries;       // that those have put in the trace beyond the cursor
    uint8_t borrowed;      // a register whose value is in locals.borrowed, or NO_REGISTER
    bool is_cursor_parked; // in locals.cursor
};

MAP_TYPE(translation_map, uint64_t, struct translation);

struct code_cache {
    struct guest_code *code; // payoff's own mapping
    struct guest_entries entries;
    uint32_t drain;
    uint32_t first_translation; // all before this is helpers and tables
    struct emitter hot;         // code that is meant to run
    struct emitter cold;        // stubs and data
    uint32_t hot_huge_end;      // up to which huge pages have been asked for
    struct translation_map translations;
    VEC(struct waiting_link) links;
    VEC(struct fault_point) points; // in order of place
};

// `memory` is CODE_CACHE_SIZE bytes of zeros, best aligned for huge pages.
void code_cache_init(struct code_cache *cache, void *memory);
void code_cache_deinit(struct code_cache *cache);

// Whether one more translation is sure to fit.
bool code_cache_has_room(const struct code_cache *cache);

// The entry for direct jumps, or 0.
uint32_t code_cache_find(const struct code_cache *cache, uint64_t key);

// Makes the patchable jump whose distance is at `place` lead to the code for `key`, whenever that
// is translated.
void code_cache_link(struct code_cache *cache, uint32_t place, uint64_t key);

// Lets threads run a finished translation of `size` bytes of the program.
void code_cache_publish(struct code_cache *cache, uint64_t key, uint32_t size, uint32_t entry,
                        uint32_t indirect_entry);

// Withdraws a translation, if there is one.
void code_cache_discard(struct code_cache *cache, uint64_t key);

// Appends the keys of the translations of any byte from `start` up to `end`.
void code_cache_list(const struct code_cache *cache, uint64_t start, uint64_t end,
                     struct u64_vec *keys);

// The fault point at exactly this place, or NULL.
const struct fault_point *code_cache_point(const struct code_cache *cache, uint64_t place);
