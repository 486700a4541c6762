// Writes a sample's stack to the run file, and tells the catalog what is hot.
// For the recorder's thread.
#pragma once

#include "catalog/data.h"
#include "record/jit/names.h"

struct stack_writer;

struct written_stack {
    uint32_t id;
    int32_t skid; // see struct run_context
    bool has_data_address;
    uint64_t data_address;
    struct code_point culprit; // its origin is NULL unless the instruction is known to be to blame
};

// Borrows all three.
struct stack_writer *stack_writer_create(struct run_writer *writer, struct catalog *catalog,
                                         struct jit_names *jit);
void stack_writer_destroy(struct stack_writer *stacks);

struct written_stack stack_writer_add(struct stack_writer *stacks, const struct raw_sample *sample);

// The stack of one frame that stands for no code. `module` may be NULL.
uint32_t stack_writer_marker(struct stack_writer *stacks, const char *module, const char *name);

// Call it when a thread has ended.
void stack_writer_forget(struct stack_writer *stacks, pid_t tid);
