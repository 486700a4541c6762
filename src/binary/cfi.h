// Steps from a stack frame to its caller's, by the call frame information of an x86-64 image or,
// where there is none, by reading its instructions.
// The rule for an address is compiled on first use and cached. Not thread-safe.
//
//     struct cfi_frame frame = { .regs = regs, .known = CFI_ALL_KNOWN };
//     do
//         find the cfi and the load bias of the mapping that holds cfi_frame_address(&frame);
//     while (cfi_step(cfi, bias, &memory, &frame) == CFI_STEPPED);
#pragma once

#include "binary/image.h"
#include "x86/frame_scan.h"

#define CFI_ALL_KNOWN ((1u << X86_GPR_COUNT) - 1)

struct cfi;

struct cfi_frame {
    struct x86_regs regs; // live values; `flags` is never restored
    uint32_t known;       // bit N is set if regs.gpr[N] holds its true value
    bool is_return;       // regs.ip follows a call; false where the code was interrupted
    bool is_deduced;      // no table led here, so check that a call does precede regs.ip
};

struct cfi_memory {
    // Reads the 8 bytes at a live address. False if they are not to be had.
    bool (*read)(void *context, uint64_t address, uint64_t *value);
    void *context;
};

enum cfi_result {
    CFI_STEPPED,    // the frame is now the caller's; after a signal frame, is_return is false
    CFI_ROOT,       // the frame has no caller
    CFI_NO_RULE,    // nothing describes this code, or its rule needs a register that is not known
    CFI_UNREADABLE, // the rule needs memory that could not be read
};

// Borrows the image. Reads nothing until the first step.
struct cfi *cfi_create(struct image *image);
void cfi_destroy(struct cfi *cfi);
DEFINE_AUTO_PTR(struct cfi, cfi_destroy)

// A live address inside the frame's current instruction: a call may be the last of its function.
static inline uint64_t cfi_frame_address(const struct cfi_frame *frame)
{
    return frame->regs.ip - frame->is_return;
}

// `bias` is what loading added to the image's addresses. The frame changes only on CFI_STEPPED.
// A saved register that cannot be read becomes unknown; only the return address must be readable.
// Whether the stack pointer made progress is for the caller to judge.
enum cfi_result cfi_step(struct cfi *cfi, uint64_t bias, const struct cfi_memory *memory,
                         struct cfi_frame *frame);

// The same by a rule that came of reading instructions.
enum cfi_result cfi_step_scanned(const struct x86_caller *rule, const struct cfi_memory *memory,
                                 struct cfi_frame *frame);

// The stretch of code around `address` that one entry of .eh_frame describes; empty if none does.
struct address_range cfi_function_at(struct cfi *cfi, uint64_t address);

// Reads the image's instructions. It lives as long as the image.
struct x86_code_reader cfi_code_reader(const struct image *image);
