// Runs a planner's thread in translated code that lists the blocks that it executes and the
// addresses that they use. The simulator's translator gives only totals, and cannot stop at a given
// instruction. This one is slow and small: it is for some thousands of instructions at a time.
#pragma once

#include "measure/replay/code.h"
#include "measure/replay/replayer.h"
#include "measure/replay/step.h"
#include "simulate/translate/emit.h"

// Instructions that run one after another. If it has none, `obstacle` says why.
struct block {
    struct step *steps;
    uint32_t step_count;
    uint32_t words; // that it adds to the trace, before the next block's address
    const char *obstacle;
};

MAP_TYPE(block_map, uint64_t, const struct block *);

struct tracer_area {
    struct emitter code;
    uint32_t start; // of the translations
};

struct block_tracer {
    struct live_code *code;
    struct replayer *replayer;
    struct block_map blocks;
    struct arena arena;
    VEC(struct tracer_area) areas;
    uint32_t translations; // in the replayer's table
    uint64_t position;     // the address of the block that the unread trace begins with
    bool is_midway;        // no jump led there, so it may be under a hook's patch
};

// Borrows both. The replayer has yet to run.
void block_tracer_init(struct block_tracer *tracer, struct live_code *code,
                       struct replayer *replayer);
void block_tracer_deinit(struct block_tracer *tracer);

// Call it when a stop's first trap has come.
void block_tracer_begin(struct block_tracer *tracer);

// At a trap, reads and empties the trace. `words` are those of the block's accesses, in order.
typedef void block_visitor(void *context, const struct block *block, const uint64_t *words,
                           uint64_t next);
void block_tracer_read(struct block_tracer *tracer, block_visitor *visit, void *context);

// Has the replayer trace on from `position`, or says what prevents that.
const char *block_tracer_go_on(struct block_tracer *tracer);

// Has it go back to the driver, and so through the next gap.
void block_tracer_end(struct block_tracer *tracer);
