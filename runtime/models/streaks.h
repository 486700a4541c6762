// How many times in a row each conditional branch goes the same way. For the branch that ends a
// loop, that is the loop's trip count.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STREAK_SLOT_BITS 15
#define STREAK_SLOTS (1u << STREAK_SLOT_BITS)

struct open_streak {
    uint32_t site; // 0 if unused
    bool is_taken;
    bool is_first; // of its site, so it may have begun before the simulation did
    uint64_t length;
};

// Finished streaks whose lengths agree to about 3%.
struct streak_class {
    uint64_t key; // 0 if unused
    uint64_t count;
    uint64_t total_length;
};

// What does not fit is left out.
struct streaks {
    bool has_classes;
    struct open_streak open[STREAK_SLOTS];
    struct streak_class classes[STREAK_SLOTS];
};

// A key is a site, a rounded length, and these.
#define STREAK_TAKEN 0x1u
#define STREAK_FIRST 0x2u
#define STREAK_SITE_SHIFT 32

// For each conditional branch in a trace.
void streaks_follow(struct streaks *streaks, const uint32_t *tags, uint32_t count, bool is_muted);
