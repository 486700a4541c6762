// Reads the two files in which runtimes describe the code that they generate. The bytes are not
// trusted, and come a piece at a time, as the file grows.
#pragma once

#include "base/cursor.h"
#include "record/jit/table.h"

// The state of reading one file. A zeroed one is ready to use.
struct jit_reading {
    struct jit_table table;
    uint64_t time;          // when the piece was read
    uint64_t previous_time; // when the file was last read without it; 0 at first
    size_t damaged_count;   // lines or records that were left out
    bool is_hopeless;       // nothing further can be made out

    // For jitdump alone.
    bool has_header;
    bool has_foreign_clock;
    bool has_true_line_addresses;
    uint64_t last_record_time;
    struct id_map positions; // in the table, by the runtime's index
    uint64_t lines_address;  // of the code that `lines` are waiting for
    VEC(struct jit_line) lines;
};

void jit_reading_deinit(struct jit_reading *reading);

// These add the whole lines or records in `bytes`, and give the number of bytes that those take.
// The rest is to be given again, with what follows it.
size_t jit_read_map(struct jit_reading *reading, struct cursor bytes);
size_t jit_read_dump(struct jit_reading *reading, struct cursor bytes);
