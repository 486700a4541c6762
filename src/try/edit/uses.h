// What the body of a loop reads and writes, by the look of it, and so in which orders it may run.
#pragma once

#include "try/edit/nest.h"

// A variable as it is written in one place: "sum", "a[i][j]" or "p->x(i)".
struct use {
    struct stretch whole;
    size_t subscripts; // where the first begins; `whole.end` for a scalar
    bool is_written;
    bool is_local; // it is declared in the body
};

struct uses {
    VEC_FIELDS(struct use);
};

// Returns false if the body jumps, calls what may have effects, or writes through a pointer.
bool uses_find(const struct source *source, struct stretch body, struct uses *uses);

static inline bool use_is_scalar(const struct use *use)
{
    return use->subscripts == use->whole.end;
}

static inline const char *use_name(const struct source *source, const struct use *use)
{
    return source_at(source, use->whole.first)->text;
}

// Whether both name one scalar, or elements of one array.
bool uses_share_base(const struct source *source, const struct use *a, const struct use *b);

// Whether no other iteration of the loop touches the element that this one does, as where it is
// the only one of its array and moves with the loop, or all have the loop's variable as a column.
bool use_stays_apart(const struct source *source, const struct source_loop *loop,
                     const struct uses *uses, const struct use *use);

// Whether each iteration sets this scalar before it reads it.
bool use_is_private(const struct source *source, struct stretch body, const struct uses *uses,
                    const struct use *use);

// OpenMP's name for the one way in which the body adds to this scalar, such as "+" or "max". NULL
// if it does anything else with it.
const char *use_reduction(const struct source *source, const struct uses *uses,
                          const struct use *use);
