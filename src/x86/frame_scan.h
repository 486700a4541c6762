// Works out where a frame keeps its return address and its caller's registers, for code that has no
// unwind tables, by following its instructions with symbolic values.
//
// An answer can still be wrong, as when the way leads through a call that never returns. So check
// that the return address which it yields follows a call.
#pragma once

#include "x86/decode.h"

#define X86_LONGEST_CALL 8

struct x86_code_reader {
    bool (*decode)(void *context, uint64_t address, struct x86_insn *insn);
    void *context;
};

// A register plus offsets[0] and then, `loads` times over, the word there plus the next offset.
// A zeroed one is unknown.
struct x86_value {
    bool is_known;
    uint8_t gpr;
    uint8_t loads;
    int32_t offsets[3];
};

// The caller's registers, in terms of the frame's own.
struct x86_caller {
    struct x86_value ip;
    struct x86_value gpr[X86_GPR_COUNT];
    bool was_interrupted; // the frame is a signal's, so `ip` follows no call
};

// Follows at most `limit` instructions from `address` to a return. `is_return` says that a call
// ends at the address.
bool x86_scan_to_return(struct x86_code_reader code, uint64_t address, bool is_return, size_t limit,
                        struct x86_caller *caller);

// For code that never returns: follows it from the function's `entry` to `address`.
bool x86_scan_from_entry(struct x86_code_reader code, uint64_t entry, uint64_t address,
                         size_t limit, struct x86_caller *caller);

// Whether a signal handler returns to `address`. `caller` may be NULL.
bool x86_is_signal_return(struct x86_code_reader code, uint64_t address, struct x86_caller *caller);

// Whether a call ends at `address`. Unless `target` is 0, it must be a direct call of that.
bool x86_follows_call(struct x86_code_reader code, uint64_t address, uint64_t target);
