// The rows that describe the program's data. run/rows.h gives the conventions.
#pragma once

#include "base/macros.h"

struct run_type {
    const char *name;
    int64_t size;
};

// A member of a structure or class. Those of its base classes count as its own.
struct run_member {
    uint32_t type;
    const char *name;
    const char *declaration; // the name of its type
    int64_t start;
    int64_t size;
    uint32_t alignment;
};

// A variable, the heap blocks of one site, or a mapping.
struct run_object {
    const char *kind; // RUN_OBJECT_
    const char *name;
    const char *variable; // its name in the source, if it has one
    uint32_t function;    // whose frame holds it, or that allocates it
    uint32_t file;
    uint32_t line;
    int64_t size; // of a variable
};

// What one process allocated at one site.
struct run_heap_use {
    uint32_t object;
    int64_t blocks;
    int64_t bytes;
    int64_t peak;    // the most bytes that were in use at once
    int64_t at_peak; // those in use when the process's whole heap was at its largest
    bool is_estimate;
};

// What is known of the memory that an instruction touched.
struct run_datum {
    uint32_t object;
    uint32_t type;        // the structure or, outside any, the element
    const char *field;    // "position.x"
    const char *variable; // through which the code reached it
    int64_t start;        // of the field in the structure
    uint32_t width;       // of the access, in bytes
    bool is_written;      // by the instruction, or by one just after it
    bool is_atomic;
    bool is_estimate; // the object is that of neighbouring data
};

// An instruction of a hot loop, and what the compiler says that it touches.
struct run_access {
    uint32_t loop;
    uint64_t address;
    uint32_t datum;
};

#define RUN_OBJECT_GLOBAL "global"
#define RUN_OBJECT_STACK "stack"
#define RUN_OBJECT_HEAP "heap"
#define RUN_OBJECT_THREAD_LOCAL "thread-local"
#define RUN_OBJECT_MAPPING "mapping"
