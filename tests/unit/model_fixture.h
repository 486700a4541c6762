// A made-up processor with round figures, on which a loop's cycles can be worked out by hand.
//
// It issues 4 a cycle and takes a branch a cycle, and fuses compares alone. Its vectors hold 32
// bytes, and it has FMA. A load takes 5 cycles, and forwarding 4, or 6 in vector registers.
//
//     unit              a cycle   latency
//     integer           4         1
//     integer multiply  1         3
//     integer divider   1/10      20
//     float add         1         3      comparing and converting too
//     float multiply    2         4      FMA too
//     float divider     1/8       16     both halved for single precision
//     load              2
//     store             1
//
// Register moves take a slot and no time. It knows no x87 and no call.
#pragma once

#include <math.h>

#include "model/what_if.h"
#include "x86_fixture.h"

struct toy {
    struct model_loop *loop;
    const struct model_path *path; // the main one
    struct cost_table costs;
    struct model_estimate estimate;
};

// Of the snippet's first loop. `weights` may be NULL.
struct toy toy_weighed(struct snippet snippet, const struct model_weights *weights);
void toy_deinit(struct toy *toy);
void toy_set_vector_bytes(struct toy *toy, unsigned bytes);

// `body`, then "add rsi, STEP; cmp rsi, rdi; jne", which takes two slots.
#define TOY_LOOP(body, step) \
    toy_weighed(SNIPPET("2:" body "; add rsi, " #step "; cmp rsi, rdi; jne 2b; ret"), NULL)
#define AUTO_TOY AUTO(toy_deinit) struct toy

#define assert_near(value, expected) assert_true(fabs((value) - (expected)) < 1e-6)
