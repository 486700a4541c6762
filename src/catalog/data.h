// Describes a program's data in its run file: variables, heap sites, types, and what an instruction
// touches. The C library and other runtimes get names for their globals, and no types.
#pragma once

#include "binary/data/typing.h"
#include "catalog/catalog.h"

// What an instruction does to memory, whatever the address.
struct catalog_access {
    uint32_t width;
    bool is_written;
    bool is_atomic;
    bool is_thread_local;
    // For a load that overwrites a register of its address: one that then points into the same
    // object or a like one. Otherwise X86_GPR_COUNT.
    enum x86_gpr object_register;
    struct typed_access typed; // its target is no pointer if nothing is known
};

// A place in an object.
struct catalog_spot {
    uint32_t object;              // 0 if unknown
    const struct data_type *type; // NULL if unknown
    int64_t offset;               // into an array of that type
    uint64_t slack;               // see types_locate()
    bool is_estimate;
};

// For a sample at `address`. All is 0 if that instruction touches no memory.
struct catalog_access catalog_access_at(struct catalog *catalog, const struct code_origin *origin,
                                        uint64_t address);

// Where an access leads as far as the code alone tells.
struct catalog_spot catalog_static_spot(struct catalog *catalog,
                                        const struct catalog_access *access);

// The id of the row for an access to a spot.
uint32_t catalog_datum(struct catalog *catalog, const struct catalog_access *access,
                       struct catalog_spot spot);

// The same for a collector that has no data addresses. 0 if the instruction touches no memory.
// It is worked out afresh each time.
uint32_t catalog_static_datum(struct catalog *catalog, const struct code_origin *origin,
                              uint64_t address);

// The global variable at an address in a file, used by the `code` there (0 for another file's).
struct catalog_spot catalog_global_at(struct catalog *catalog, const struct code_origin *origin,
                                      uint64_t address, uint64_t code);

// The variable at a live `address` in the frame of the function that is at `code`, or else the
// frame as a whole. `sp` and `cfa` are the frame's bounds.
struct catalog_spot catalog_local_at(struct catalog *catalog, const struct code_origin *origin,
                                     uint64_t code, struct address_range frame, uint64_t address);

// An object that is known by its name alone.
uint32_t catalog_plain_object(struct catalog *catalog, const char *kind, const char *name);

struct code_point {
    const struct code_origin *origin;
    uint64_t address;
};

// The object for the heap blocks that were allocated through these calls, innermost first.
uint32_t catalog_heap_site(struct catalog *catalog, const struct code_point *calls, size_t count);
