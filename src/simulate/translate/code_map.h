// The executable memory of a process, as the source of the code to translate.
#pragma once

#include "catalog/maps/spaces.h"
#include "simulate/translate/region.h"
#include "target/procfs.h"

#define CODE_PIECE_SIZE 512
#define CODE_EXCERPT_SIZE 2048

struct code_map {
    struct address_space *space;
    struct sim_region *region;    // or NULL
    struct mapping_list mappings; // the executable ones
    bool is_outdated;

    // What was last read. Guesses mostly lie near the code that was needed.
    uint8_t excerpt[CODE_EXCERPT_SIZE];
    uint64_t excerpt_start;
    size_t excerpt_size;
};

// Code from some address on.
struct code_piece {
    uint8_t bytes[CODE_PIECE_SIZE];
    size_t size;
    uint64_t mapping_start;
    uint64_t mapping_end; // only an instruction that begins before this may use the bytes after it
    const struct code_origin *origin;
    uint64_t bias;                        // live addresses less those of the origin
    bool can_change;                      // without a system call to show it
    const struct u64_vec *region_entries; // in the origin, or NULL
};

void code_map_deinit(struct code_map *map);

// False unless the address is executable. `tid` is any live thread of the process. With
// `is_needed`, it looks for mappings that have been made since it last did. Without, the bytes may
// be as they were at the last call with it.
bool code_map_read(struct code_map *map, pid_t tid, uint64_t address, bool is_needed,
                   struct code_piece *piece);

// Whether code may have been read from anywhere between `start` and `end`.
bool code_map_overlaps(const struct code_map *map, uint64_t start, uint64_t end);
