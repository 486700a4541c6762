// I1 and D1 as the vector drains keep them: exact LRU, by a stamp on each line.
//
// Nearly every access hits, so a hit is made cheap. A table of hints, indexed by the low bits of a
// line's number, says in which slot the line was last seen. If it is still there, its stamp is
// renewed and that is all. Only otherwise is the set searched, and its oldest line evicted.
#pragma once

#include <stddef.h>

#include "runtime/models/config.h"

#define FIRST_LEVEL_MAX_SLOTS 65536u

// Fetches have hints of their own, after those of data.
#define HINT_BITS 15
#define HINT_MASK ((1u << HINT_BITS) - 1)

// The index of a hint that is always wrong: it stays 0, and slot 0 never holds a line.
#define NO_HINT (-1)
#define NO_LINE UINT64_MAX

struct stamped_cache {
    uint32_t first_slot;
    uint32_t set_mask;
    uint32_t ways;
};

struct first_level {
    struct stamped_cache caches[2]; // D1, which follows the set of slot 0, and then I1
    uint32_t lanes;                 // slots in a set of either: 8, 16 or 32
    uint32_t cache_count;           // 1 if I1 holds only the filler's line
    uint32_t clock;
    uint16_t hints[1 + (2 << HINT_BITS)]; // from NO_HINT on
    _Alignas(64) uint16_t stamps[FIRST_LEVEL_MAX_SLOTS];
    uint64_t lines[FIRST_LEVEL_MAX_SLOTS];
};

// How many slots these shapes take, which must not be more than there are.
uint64_t first_level_slots(const struct level_shape *shapes);

// The memory is zeros.
void first_level_init(struct first_level *level, const struct level_shape *shapes);

// Puts line 0 in I1, which is to see no other.
void first_level_admit_filler(struct first_level *level);

// Makes sure that the clock can tick this many times.
void first_level_make_time(struct first_level *level, uint32_t ticks);
