// Reads the optimisation records that gcc and clang save under -fsave-optimization-record, and
// keeps what they say about loops.
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/strset.h"

#define GCC_RECORD_SUFFIX ".opt-record.json.gz"
#define LLVM_RECORD_SUFFIX ".opt.yaml"

// Past this, a record would take too long and too much memory.
#define LARGEST_RECORD (64 * MIB)

struct remark {
    const char *function; // its linkage name
    const char *file;     // as the compiler was given it
    uint32_t line;
    const char *outcome; // "passed", "missed" or "analysis"
    const char *pass;
    const char *text;
};

// A zeroed record is empty and ready to use.
struct optimization_record {
    VEC(struct remark) remarks;
    struct id_map sizes; // instructions in a function, by the address of its name in `strings`
    struct strset strings;
};

void optimization_record_deinit(struct optimization_record *record);

// Adds a copy, with its text on one line. One that lacks a field is dropped.
void optimization_record_add(struct optimization_record *record, struct remark remark);

// After an error, the record holds what came before the fault.
MUST_CHECK struct error *gcc_record_read(const char *path, struct optimization_record *record);
MUST_CHECK struct error *llvm_record_read(const char *path, struct optimization_record *record);
