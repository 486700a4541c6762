// Describes a program's code in its run file. A collector gives addresses; the catalog names them,
// writes the modules, functions, inlined calls, loops and frames behind them, and stores the code
// and source of the functions that turn out hot. For one thread at a time.
#pragma once

#include "catalog/maps/origin.h"
#include "run/source_trust.h"
#include "run/writer.h"
#include "x86/loops.h"

struct catalog;
struct catalog_function;

struct catalog_options {
    struct string_vec user_code;  // globs; see run/user_code.h
    struct string_vec source_map; // see run/source_map.h
    enum source_claim source_claim;
    bool omits_source;
    bool is_other_kernel; // than the one that is running, whose names would be wrong

    // Its names are read on a thread of their own, and given to frames by catalog_catch_up().
    bool reads_kernel_aside;
};

struct catalog_frame {
    uint32_t id;
    struct catalog_function *function;
};

// Borrows both.
struct catalog *catalog_create(struct run_writer *writer, const struct catalog_options *options);
void catalog_destroy(struct catalog *catalog);
DEFINE_AUTO_PTR(struct catalog, catalog_destroy)

// The frame of the instruction that holds the byte at `address`.
struct catalog_frame catalog_frame_at(struct catalog *catalog, const struct code_origin *origin,
                                      uint64_t address);

// The id of the function that holds that byte, for a caller that needs no frame.
uint32_t catalog_function_id(struct catalog *catalog, const struct code_origin *origin,
                             uint64_t address);

// The frame of the call before a return address.
struct catalog_frame catalog_caller_frame(struct catalog *catalog, const struct code_origin *origin,
                                          uint64_t return_address);

// From now on new functions and frames get only their names, and the kernel's perhaps not even
// those. That spares reading debug information, and decoding the callers.
void catalog_defer(struct catalog *catalog);

// Completes their rows until `deadline`. Returns whether it did them all, which ends the deferring.
bool catalog_catch_up(struct catalog *catalog, uint64_t deadline);

// A frame that stands for no code, such as RUN_TRUNCATED. `module` may be NULL.
struct catalog_frame catalog_marker(struct catalog *catalog, const char *module, const char *name);

// An instruction of generated code, as its runtime describes it; or one in an imported profile.
struct generated_code {
    uint64_t address;
    const char *name; // of the function
    uint64_t start;
    const char *file; // NULL if unknown; it must stay where it is while frames are being added
    uint32_t line;
    const char *function_file;        // likewise
    const struct code_origin *origin; // NULL for generated code
};

// A frame of its own for generated code that has no name so far.
struct catalog_frame catalog_nameless_frame(struct catalog *catalog, uint64_t address);

// Unless `nameless` is 0, it is the id of such a frame, which becomes this one.
struct catalog_frame catalog_generated_frame(struct catalog *catalog,
                                             const struct generated_code *code, uint32_t nameless);

// The loops and graph of the function at `address`, or NULL if its code cannot be decoded.
const struct x86_loops *catalog_loops_at(struct catalog *catalog, const struct code_origin *origin,
                                         uint64_t address);

// Frees the graphs of functions that have gone cold, in each module that has more instructions than
// this in its graphs, at about 30 bytes each. Those that catalog_loops_at() gave are then invalid.
void catalog_trim(struct catalog *catalog, size_t most_instructions);

// Tells the catalog what is hot: a cost of `weight` arose in the first of the functions, called
// through the others.
void catalog_charge(struct catalog *catalog, struct catalog_function *const *functions,
                    size_t depth, uint64_t weight);

// Stores the code and source of what has become hot. Nothing may be deferred.
void catalog_store_code(struct catalog *catalog, bool is_last_call);

// For a file that is not run: stores each function that has a loop or, if `name` (which may be
// NULL) is that of any functions, only those. The origin must have an image.
void catalog_store_loops(struct catalog *catalog, const struct code_origin *origin,
                         const char *name);
