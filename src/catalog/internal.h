// What the catalog's own files share.
#pragma once

#include "base/address_map.h"
#include "base/arena.h"
#include "binary/code.h"
#include "binary/kernel.h"
#include "catalog/data.h"

MAP_TYPE(catalog_function_map, uint64_t, struct catalog_function *);
MAP_TYPE(catalog_module_map, const struct code_origin *, struct catalog_module *);

MAP_TYPE(catalog_access_map, uint64_t, struct catalog_access);

struct catalog_module {
    const struct code_origin *origin;
    uint32_t id;
    struct run_module row;
    struct catalog_module *first; // of those with this id, which keeps the frames of all
    bool is_runtime;
    bool was_diagnosed; // its remedy has been looked for

    // NULL without an image.
    struct debuginfo *debuginfo;
    struct symbols *symbols;
    struct code *code;

    struct id_map files;                   // by the address of the debuginfo's string
    struct address_map frames;             // their ids
    struct catalog_function_map functions; // by address
    struct catalog_access_map accesses;    // by address
    struct globals *globals;               // NULL until they are needed
};

struct function_data {
    struct locals locals;
    struct typed_access_vec accesses;
    bool is_typed;
    size_t untyped_samples;
};

struct catalog_function {
    uint32_t id;
    struct catalog_module *module;
    const struct function *symbol; // NULL where there is no code to read
    bool is_described;             // so that its file and line are known
    uint32_t file;
    uint32_t line;
    uint32_t *loop_ids; // by place in its forest; 0 until written

    struct function_data *data; // NULL until it is needed

    uint64_t self_weight;
    uint64_t total_weight;
    uint64_t charges;
    uint64_t last_charge;
    bool is_stored;
};

struct catalog_file {
    const char *path;
    bool is_user;
    bool is_readable;            // see run/source_trust.h
    struct u32_vec wanted_lines; // that catalog_store_sources() has yet to store
};

// A function or a frame that has only its name so far.
struct deferred_row {
    struct catalog_module *module;
    uint64_t address;
    uint32_t frame; // 0 for the function
};

struct catalog {
    struct run_writer *writer;
    const struct catalog_options *options;
    struct arena arena;
    struct catalog_module_map modules;
    VEC(struct catalog_function *) functions; // by id
    VEC(struct catalog_file) files;           // by id
    VEC(struct run_inline) inlines;           // by id
    struct u32_vec frame_functions;           // by the id of a frame at an address

    struct types types;
    size_t typed_instructions;
    struct id_map data_ids; // of types and of global variables, by their addresses here

    struct strset site_lines;   // the names of heap sites, as far as their lines
    struct id_map site_columns; // of the first call on each of those

    bool is_deferring;
    VEC(struct deferred_row) deferred;
    size_t completed; // of those

    struct kernel_reading *kernel_reading; // while its names are being read aside
    struct kernel_symbols *kernel;
    bool has_tried_kernel;
    uint32_t last_generated_frame; // those up to it have asked for their source

    uint64_t weight;
    uint64_t charges;
    uint64_t stored_bytes;
};

// A line of source, and the inlined call that it is in, as ids.
struct catalog_place {
    uint32_t inlined;
    uint32_t file;
    uint32_t line;
};

// catalog.c
struct catalog_module *catalog_module_of(struct catalog *catalog, const struct code_origin *origin);
struct catalog_function *catalog_function_at(struct catalog *catalog, struct catalog_module *module,
                                             uint64_t address);
struct catalog_function *catalog_function_of(struct catalog *catalog,
                                             const struct code_origin *origin, uint64_t address);
void catalog_describe_function(struct catalog *catalog, struct catalog_function *function);
const struct x86_loops *catalog_function_loops(const struct catalog_function *function);

// accesses.c
struct function_data *catalog_function_data(struct catalog *catalog,
                                            struct catalog_function *function);
void catalog_store_accesses(struct catalog *catalog, struct catalog_function *function,
                            const struct x86_loops *loops);

// objects.c
struct globals *catalog_globals(struct catalog *catalog, struct catalog_module *module);
uint32_t catalog_global_object(struct catalog *catalog, const struct global *global);

// remarks.c
void catalog_store_remarks(struct catalog *catalog, struct catalog_module *module);

// places.c
uint32_t catalog_file_id(struct catalog *catalog, struct catalog_module *module, const char *path);
struct catalog_place catalog_place_at(struct catalog *catalog, struct catalog_module *module,
                                      uint64_t address);

// loops.c: the id of the innermost loop at `address`, or 0.
uint32_t catalog_loop_id(struct catalog *catalog, struct catalog_function *function,
                         uint64_t address);

// sources.c: asks for a place's line and those of the calls that it is inlined through.
void catalog_want_source(struct catalog *catalog, struct catalog_place place);
void catalog_store_sources(struct catalog *catalog);

// Reads the kernel's names, or waits until they have been read.
void catalog_load_kernel(struct catalog *catalog);
