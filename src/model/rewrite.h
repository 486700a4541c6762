// What each instruction of a path becomes under a what-if. This needs no costs, so it also says
// which forms to measure. Private to this folder.
#pragma once

#include "model/stand_ins.h"
#include "model/what_if.h"

#define RECIPE_PART_LIMIT 6

struct recipe_part {
    struct stand_in stand_in;
    double count;
    bool is_folded; // a load that is another part's operand, and takes no slot of its own
};

// The instruction itself, `copies` times, and the parts.
struct recipe {
    double copies;
    unsigned part_count;
    struct recipe_part parts[RECIPE_PART_LIMIT];
};

struct rewrite {
    struct recipe *recipes; // for each instruction of the path
    double iterations;      // of the present loop, whose work one of the rewritten loop does
    const char *obstacle;   // if not NULL, the rest means nothing
};

void rewrite_init(struct rewrite *rewrite, const struct model_path *path, unsigned changes,
                  const struct core_costs *core);
void rewrite_deinit(struct rewrite *rewrite);

#define WIDEST_VECTOR_BYTES 64U

// The width of the vectors that the changes would use.
unsigned rewrite_vector_bytes(const struct core_costs *core, unsigned changes);
