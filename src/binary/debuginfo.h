// Source files, lines and inlined functions, from the DWARF of an image or of its debug file.
//
// Units are read on first use. Damaged or missing DWARF is never an error: answers are unknown,
// and debuginfo_remedy() says why. Strings live as long as the debuginfo. Not thread-safe.
#pragma once

#include <elfutils/libdw.h>

#include "binary/image.h"

struct debuginfo;

struct source_line {
    const char *file; // normalised, and absolute if the build recorded its folder; NULL if unknown
    unsigned line;    // 0 if unknown
    unsigned column;  // likewise
};

enum source_result {
    RESULT_OTHER,
    RESULT_POINTER,
    RESULT_RAW_MEMORY, // void *
};

// One inlined call.
struct inlined_call {
    const char *name;           // of the function that was inlined, qualified; NULL if unknown
    struct source_line call_at; // in the function that it was inlined into
    enum source_result result;
};

struct source_place {
    struct source_line at; // in inlines[0] if there is one, or else in the function itself
    size_t inline_count;
    const struct inlined_call *inlines; // innermost first; valid until the next debuginfo_place()
};

enum source_language {
    LANGUAGE_UNKNOWN,
    LANGUAGE_C,
    LANGUAGE_CXX,
    LANGUAGE_FORTRAN,
    LANGUAGE_RUST,
    LANGUAGE_ASSEMBLY,
};

struct source_function {
    const char *name;           // qualified; NULL if unknown
    const char *type_arguments; // of an instance of a generic function, as <f64>; or NULL
    bool is_async_body;         // then only `name` says whose it is
    struct source_line declared_at;
    const char *producer; // the compiler, with its flags if it records them; NULL if unknown
    enum source_language language;
    enum source_result result;
};

// Borrows the image. Finds its debug file, asking debuginfod only if DEBUGINFOD_URLS is set.
struct debuginfo *debuginfo_create(struct image *image);
void debuginfo_destroy(struct debuginfo *debuginfo);
DEFINE_AUTO_PTR(struct debuginfo, debuginfo_destroy)

struct image *debuginfo_image(const struct debuginfo *debuginfo);
struct image *debuginfo_debug_file(const struct debuginfo *debuginfo); // NULL if there is none

// For a return address, pass an address inside the call: one less.
struct source_place debuginfo_place(struct debuginfo *debuginfo, uint64_t address);

// The function, not an inlined one, that holds `address`.
struct source_function debuginfo_function(struct debuginfo *debuginfo, uint64_t address);

// For readers of variables, whose locations are left out unless this comes before any lookup.
void debuginfo_want_variables(struct debuginfo *debuginfo);
bool debuginfo_function_entry(struct debuginfo *debuginfo, uint64_t address, Dwarf_Die *entry);
Dwarf *debuginfo_dwarf(struct debuginfo *debuginfo); // or NULL

// What is missing and how to get it, in whole sentences that name the file; NULL if nothing is.
// It covers the lookups made so far, so ask last. The caller frees it.
char *debuginfo_remedy(struct debuginfo *debuginfo);
