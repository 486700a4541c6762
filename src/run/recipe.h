// What a variant changes, by the names that users write: "DL1", "DL1:2", "UNIT+NO_RECUR".
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "run/rows.h"

enum change {
    // To the loop's instructions.
    CHANGE_CTRL,
    CHANGE_LS,
    CHANGE_FP,
    CHANGE_DL1,
    CHANGE_DROP,
    CHANGE_UNIT,
    CHANGE_PACKED,
    CHANGE_ALIGNED,
    CHANGE_PREFETCH,
    CHANGE_NO_DIV,
    CHANGE_NO_RECUR,
    CHANGE_NO_STORES,
    CHANGE_S2L,
    // To what surrounds it.
    CHANGE_ALONE,
    CHANGE_FTZ,
    CHANGE_HUGE,
    CHANGE_PRESSURE,
    CHANGE_COUNT,
};

#define WITH(name) (1U << CHANGE_##name)
#define CODE_CHANGES (WITH(ALONE) - 1)

// With no changes, it is REF.
struct recipe {
    unsigned changes; // bits by enum change
    unsigned group;   // the one access group that is meant, from 1; 0 for all
};

MUST_CHECK struct error *recipe_parse(const char *text, struct recipe *recipe);

// Its one proper spelling. The caller frees it.
char *recipe_name(struct recipe recipe);

// What the variant with this name does, such as "data in L1". The caller frees it.
char *recipe_title(const char *name);

// How far the true ratio may lie from the one that was timed, 19 times in 20. Unlike the spread, it
// shrinks with more rounds. A variant whose ratio is within this of 1 gains nothing.
double variant_error(const struct run_variant *variant);
