// What is known of the content of a register or a stack slot, for binary/data/typing.h.
//
// It is some base, plus `offset`, plus any multiple of `slack`. So a pointer that walks an array
// of structures keeps its place in the structure.
#pragma once

#include "binary/data/globals.h"

enum content_kind {
    CONTENT_NUMBER,   // the base is 0
    CONTENT_POINTER,  // the base is the address of a `type`
    CONTENT_FRAME,    // the base is the stack pointer as it was before the call
    CONTENT_THREAD,   // the base is the thread pointer
    CONTENT_DISTANCE, // between two pointers: added to one, it may lead anywhere
};

struct content {
    enum content_kind kind;
    int64_t offset;
    uint64_t slack;
    uint64_t root; // unless 0, numbers that have the same one are `slack` times one unknown value
    const struct data_type *type;
    const char *variable;        // may be NULL
    const struct global *global; // that it points into, or NULL
};

#define CONTENT_UNKNOWN ((struct content){ CONTENT_NUMBER, .slack = 1 })

static inline struct content content_constant(int64_t number)
{
    return (struct content){ CONTENT_NUMBER, .offset = number };
}

static inline bool content_is_unknown(struct content content)
{
    return content.kind == CONTENT_NUMBER && content.slack == 1;
}

struct content content_add(struct content a, struct content b);
struct content content_subtract(struct content a, struct content b);
struct content content_multiply(struct content a, int64_t factor);
struct content content_mask(struct content a, int64_t mask);

// Makes `into` true of `other` as well, and returns whether that changed it.
bool content_join(struct content *into, struct content other);
