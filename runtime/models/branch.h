// A branch predictor after Seznec and Michaud's TAGE.
//
// Several tables each guess a branch's outcome from the branch and a longer stretch of recent
// history, and the longest that recognises its stretch decides. A wrong guess earns the branch an
// entry in a longer table. An outcome is a direction or a target, so one design predicts both.
#pragma once

#include "runtime/models/streaks.h"
#include "runtime/models/trace.h"

#define PREDICTOR_TABLES 6
#define PREDICTOR_INDEX_BITS 12

struct guess {
    uint32_t outcome;
    uint16_t tag; // 0 if unused
    uint8_t confidence;
    uint8_t usefulness; // protects it from being replaced
};

// The first table uses no history and no tags.
struct guess_tables {
    struct guess tables[PREDICTOR_TABLES][1 << PREDICTOR_INDEX_BITS];
};

struct branch_list {
    uint64_t addresses[TRACE_CAPACITY];
    uint32_t tags[TRACE_CAPACITY];
};

struct predictor {
    unsigned __int128 history; // newest in the lowest bit
    struct guess_tables directions;
    struct guess_tables targets;
    struct branch_list branches; // those of the present drain
    struct streaks streaks;
};

// Predicts one branch, given as a trace's entry, and learns from it.
bool branch_mispredicts(struct predictor *predictor, uint64_t target, uint32_t tag);
