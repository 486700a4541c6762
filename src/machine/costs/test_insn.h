// An instruction form made ready to be emitted again and again, on whichever registers a benchmark
// needs. Private to this folder.
#pragma once

#include "machine/costs/form.h"
#include "machine/costs/microbench.h"
#include "machine/costs/table.h"

enum test_insn_kind {
    TEST_INSN_NONE, // an immediate, or a register that carries no value
    TEST_INSN_GPR,
    TEST_INSN_VECTOR,
    TEST_INSN_MASK,
    TEST_INSN_FLAGS,
    TEST_INSN_MEMORY,
};

struct test_insn_operand {
    enum test_insn_kind kind; // an lea's address counts as a general register
    bool is_fixed;            // the benchmark cannot choose it
    bool is_read;             // or partly kept
    bool is_written;
    uint8_t number; // of the register, if it is fixed
};

struct test_insn {
    struct x86_insn insn;
    ZydisEncoderRequest request;
    struct test_insn_operand operands[COST_OPERAND_LIMIT];
    unsigned count;
    int result; // the operand that is timed as its output, or -1
    int memory; // the operand that is accessed, or -1
    bool is_idiom;
    bool is_unaligned;
    bool uses_gprs; // as data
    bool uses_vectors;
    struct bench_data data;
};

// Which register each operand is, by number, and where its memory lies.
struct placement {
    uint8_t numbers[COST_OPERAND_LIMIT];
    unsigned offset;
};

// False for a form that is unsafe or senseless to run in isolation.
bool test_insn_init(struct test_insn *test_insn, const struct insn_form *form);

// Places the `serial`th of a series of independent instances. With `is_sharing`, it leaves r12 to
// r14 and the vector registers from 10 up to others.
struct placement test_insn_place(const struct test_insn *test_insn, unsigned serial,
                                 bool is_sharing);

// Renews the inputs that an instance uses up, such as a dividend. Gives the instructions emitted.
unsigned test_insn_emit_renewal(const struct test_insn *test_insn, struct assembly *code);

void test_insn_emit(const struct test_insn *test_insn, const struct placement *placement,
                    struct assembly *code);
