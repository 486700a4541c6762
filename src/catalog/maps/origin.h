// Where a piece of code came from, as a collector tells the catalog.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct image;
struct jit_site;

enum code_kind {
    CODE_FILE,      // an ELF file, or the vDSO; addresses are those in the file
    CODE_ANONYMOUS, // executable memory with no ELF file, as a JIT makes; addresses are live ones
    CODE_KERNEL,    // addresses are live ones
    CODE_UNMAPPED,  // no known mapping holds the address, which is a live one
};

// Unchanging, and alive as long as the catalog. Two origins are the same only if their pointers
// are.
struct code_origin {
    enum code_kind kind;
    const char *path;      // CODE_FILE: as the program knows it, or "[vdso]"
    struct image *image;   // CODE_FILE: a handle for the recorder's thread alone, or NULL
    const char *problem;   // why a CODE_FILE has no image; its addresses are then file offsets
    struct jit_site *site; // CODE_ANONYMOUS: where its process describes it, or NULL
    bool is_payoffs;       // it is the library that payoff preloads
};

struct raw_frame {
    const struct code_origin *origin;
    uint64_t address;
    bool is_return; // the address follows a call; false where the code was interrupted
    uint64_t sp;    // the live stack pointer in the frame; 0 if unknown
};
