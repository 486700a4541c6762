// A snapshot's code as replay sees it: where it came from, and what each instruction does.
#pragma once

#include "base/map.h"
#include "catalog/catalog.h"
#include "simulate/translate/usage.h"
#include "snapshot/trial.h"
#include "x86/operands.h"

// An instruction, in whichever snapshot.
struct site {
    const struct code_origin *origin;
    uint64_t address; // in its file
};

// Gives the id of its function in the run. A site's position is its own id.
MAP_TYPE(site_map, struct site, uint32_t);

#define CODE_PIECES 64
#define CODE_PIECE_BYTES 2048

struct code_piece {
    uint64_t start;
    size_t size;
    uint8_t bytes[CODE_PIECE_BYTES + ZYDIS_MAX_INSTRUCTION_LENGTH];
};

// Zeroed but for the first four, which it borrows, it is ready to use.
struct live_code {
    const struct snapshot *snapshot;
    const struct trial *trial; // the snapshot itself maps no file. No hook may be armed in it
    struct catalog *catalog;
    struct site_map *sites;
    struct code_piece pieces[CODE_PIECES]; // that were read lately
};

// Its origin is NULL unless the address is in code that came from a file, other than the vDSO.
struct site live_code_locate(const struct live_code *code, uint64_t address);

// The id of a site that has an origin.
uint32_t live_code_site(struct live_code *code, struct site site);

// Gives the instruction's bytes, which are valid until the next call, or NULL.
const uint8_t *live_code_decode(struct live_code *code, uint64_t address, struct x86_insn *insn);

// Why no window can hold the instruction, in words that follow "because"; or NULL.
const char *replay_obstacle(const struct x86_insn *insn);
