// The places at which a replayer can be stopped with no help from the kernel. A hook counts the
// executions of one instruction. No two of them overlap, so any may be armed together,
// while every thread is at the start of a block, a system call or a string instruction.
//
// Counting must not slow the code that is timed. So a small loop is hooked only at its header, and
// runs in a copy that counts in a spare register. Any other hook adds a jump or two, and has a
// detour that adds as much again, from which its cost is found and taken off.
#pragma once

#include "measure/replay/code.h"
#include "measure/replay/replayer.h"

#define NO_HOOK UINT32_MAX

struct hook {
    struct replay_hook shared;
    uint32_t site;
    size_t area;
    size_t offset; // of its stub there
    VEC(uint8_t) stub;
};

// Zeroed but for `code`, it is ready to use. It serves the replayers of one setting.
struct hooks {
    struct live_code *code;
    VEC(struct hook) list;     // by id
    struct id_map by_address;  // of each instruction that is in a stub, or was refused a hook
    struct u64_vec used_bytes; // by area
};

void hooks_deinit(struct hooks *hooks);

// The hook on the instruction at a live address, or NO_HOOK. A new one is installed in `replayer`.
uint32_t hooks_at(struct hooks *hooks, struct replayer *replayer, uint64_t address);

// The same for some instruction that is likely to run whenever that one does.
uint32_t hooks_near(struct hooks *hooks, struct replayer *replayer, uint64_t address);

// Gives another replayer all the hooks so far.
void hooks_install(const struct hooks *hooks, struct replayer *replayer);
