// The graphs and loops of an image's functions, built on first use and kept. Not thread-safe.
#pragma once

#include "binary/symbols.h"
#include "x86/loops.h"

struct code;

// Borrows both.
struct code *code_create(struct image *image, struct symbols *symbols);
void code_destroy(struct code *code);

// The function's loops, and through them its graph. NULL if the image is not for x86-64.
const struct x86_loops *code_loops(struct code *code, const struct function *function);

// If the graphs hold more instructions than this, drops those not asked for since the last call.
// A graph that is built again numbers its loops as before.
void code_trim(struct code *code, size_t most_instructions);

// The name of the function that begins at `address`, or whose GOT slot is there; or NULL.
const char *code_target_name(struct code *code, uint64_t address);
