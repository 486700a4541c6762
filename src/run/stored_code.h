// A hot function's machine code, as the run file stores it, decoded again.
//
// The file has no jump tables, so this graph lacks their edges. For which loop an instruction is
// in, trust the frames, which were made with them.
#pragma once

#include "run/run.h"
#include "x86/loops.h"

struct stored_code {
    const struct run *run;
    uint32_t function;
    struct x86_cfg *cfg;
    struct x86_loops *loops;
    struct u32_vec ranges; // ids of its code rows
    struct u32_vec frames; // ids of its frames, by address
    struct id_map labels;  // ids of its module's labels, by address
};

// NULL if the function's code was not stored.
struct stored_code *stored_code_create(const struct run *run, uint32_t function);
void stored_code_destroy(struct stored_code *code);
DEFINE_AUTO_PTR(struct stored_code, stored_code_destroy)

// The ids of a function's frames, by address.
void stored_code_list_frames(const struct run *run, uint32_t function, struct u32_vec *frames);

// The frame whose place and loop are those of the instruction at `address`, or 0.
uint32_t stored_code_frame_at(const struct stored_code *code, uint64_t address);

// The name of an address that the code refers to, or NULL.
const char *stored_code_label(const struct stored_code *code, uint64_t address);

// The same, as the `name_address` of struct x86_print_options.
bool stored_code_add_label(void *code, uint64_t address, struct strbuf *name);

// The name of what the instruction at `address` calls or jumps to, or NULL.
const char *stored_code_callee(const struct stored_code *code, uint64_t address);
