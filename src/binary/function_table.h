// Divides the code of an image into pieces that do not overlap: functions and their cold parts.
#pragma once

#include "binary/ranges.h"

// Where a piece is known from. Of two that start at one address, the earlier kind is kept.
enum piece_source {
    PIECE_STUB,
    PIECE_SIZED_SYMBOL,
    PIECE_UNSIZED_SYMBOL,
    PIECE_LABEL, // a local one in assembly code, which counts only where no function is known
    PIECE_EH_FRAME,
};

struct piece {
    struct address_range range;
    enum piece_source source;
    bool is_cold;          // it is the cold part of `partner`
    struct piece *partner; // a function's cold part, or the other way round; or NULL
    const char *symbol;    // the best of its names, or NULL
    const char *file;      // as in struct code_symbol
    uint64_t slot;         // PIECE_STUB: as in struct plt_stub
    uint32_t first_alias;  // its other names that may be those of other functions in the source
    uint32_t alias_count;
};

VEC_TYPE(piece_vec, struct piece);

// Fills two empty vectors, the pieces by address. `debug_file` may be NULL. Strings are the
// images'.
void function_table_build(const struct image *image, const struct image *debug_file,
                          struct piece_vec *pieces, struct string_vec *aliases);
