#include "catalog/maps/unwind.h"

#include "catalog/maps/generated_code.h"

// Enough for 2 MiB of the smallest frames.
#define MAX_DEPTH (1u << 17)

// A signal handler may run on another stack, and be interrupted in its turn.
#define MAX_STACK_SWITCHES 8

// Generated code is taken to have no larger frames; beyond this RBP is some other function's.
#define MAX_GENERATED_FRAME (64 * KIB)

#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

struct unwind_walk unwind_begin(const struct unwind_start *start)
{
    if (start->is_32_bit)
        space_note(start->space, "Stacks of 32-bit code are not unwound, so its samples show no "
                                 "callers. Build it for x86-64 to see them.");
    return (struct unwind_walk){
        .space = start->space,
        .stack = start->stack,
        .frame = { .regs = *start->regs, .known = start->known_regs },
        .place = space_locate(start->space, start->regs->ip),
        .is_32_bit = start->is_32_bit,
    };
}

struct raw_frame unwind_frame(const struct unwind_walk *walk)
{
    bool is_return = walk->frame.is_return;
    return (struct raw_frame){ walk->place.origin, walk->place.address + is_return, is_return,
                               walk->frame.regs.gpr[X86_RSP] };
}

// Whether a frame that was found by reading instructions is a caller's.
static bool is_caller(struct address_space *space, const struct cfi_frame *frame)
{
    struct code_place place = space_locate(space, cfi_frame_address(frame));
    struct generated_code *generated = space_generated_code(space);
    if (!place.image && (place.origin->kind != CODE_ANONYMOUS || !generated))
        return false;
    struct x86_code_reader code =
        place.image ? cfi_code_reader(place.image) : generated_code_reader(generated);
    return x86_follows_call(code, place.address + 1, 0) ||
           x86_is_signal_return(code, place.address + 1, NULL);
}

static enum unwind_result judge(const struct unwind_walk *walk, enum cfi_result result,
                                const struct cfi_frame *caller)
{
    switch (result) {
    case CFI_STEPPED:
        return caller->is_deduced && !is_caller(walk->space, caller) ? UNWIND_STUCK
                                                                     : UNWIND_STEPPED;
    case CFI_ROOT:
        return UNWIND_ROOT;
    case CFI_UNREADABLE:
        return UNWIND_UNREADABLE;
    default:
        return UNWIND_STUCK;
    }
}

static enum unwind_result step_by_rule(const struct unwind_walk *walk, struct cfi_frame *frame)
{
    struct cfi_memory memory = { walk->stack.read, walk->stack.context };
    uint64_t bias = cfi_frame_address(frame) - walk->place.address;
    return judge(walk, cfi_step(walk->place.cfi, bias, &memory, frame), frame);
}

// Whether the call that ends at `place` goes straight to code in the same file.
static bool is_direct_call(struct code_place place)
{
    if (!place.image)
        return false;
    uint64_t next = place.address + 1;
    size_t size;
    const uint8_t *call = image_bytes(place.image, next - CALL_SIZE, &size);
    if (!call || size < CALL_SIZE || call[0] != CALL_OPCODE)
        return false;
    int32_t distance;
    memcpy(&distance, call + 1, sizeof distance);
    return image_bytes(place.image, next + (uint64_t)(int64_t)distance, &size);
}

static enum unwind_result step_by_frame_pointer(const struct unwind_walk *walk,
                                                struct cfi_frame *frame)
{
    uint64_t base = frame->regs.gpr[X86_RBP];
    if (!(frame->known & 1u << X86_RBP) || base % 8 != 0 ||
        base - frame->regs.gpr[X86_RSP] > MAX_GENERATED_FRAME)
        return UNWIND_STUCK;
    if (!walk->stack.read(walk->stack.context, base, &frame->regs.gpr[X86_RBP]) ||
        !walk->stack.read(walk->stack.context, base + 8, &frame->regs.ip))
        return UNWIND_UNREADABLE;
    frame->regs.gpr[X86_RSP] = base + 16;
    frame->known = 1u << X86_RSP | 1u << X86_RBP;
    frame->is_return = true;

    // A file can reach generated code only by an indirect call. After a direct one, RBP was some
    // compiled function's, and following it would skip that function.
    if (is_direct_call(space_locate(walk->space, cfi_frame_address(frame))))
        return UNWIND_STUCK;
    return UNWIND_STEPPED;
}

// A runtime's rules may be for code that it has replaced since, so they too are checked.
static enum unwind_result step_by_given_rule(const struct unwind_walk *walk, struct jit_rule rule,
                                             struct cfi_frame *frame)
{
    struct cfi_memory memory = { walk->stack.read, walk->stack.context };
    enum cfi_result result = rule.cfi ? cfi_step(rule.cfi, rule.bias, &memory, frame) : CFI_NO_RULE;
    frame->is_deduced = true;
    return judge(walk, result == CFI_ROOT ? CFI_NO_RULE : result, frame);
}

static enum unwind_result step_by_scanned_rule(const struct unwind_walk *walk,
                                               const struct x86_caller *rule,
                                               struct cfi_frame *frame)
{
    struct cfi_memory memory = { walk->stack.read, walk->stack.context };
    *frame = walk->frame;
    return rule->ip.is_known ? judge(walk, cfi_step_scanned(rule, &memory, frame), frame)
                             : UNWIND_STUCK;
}

static enum unwind_result step_generated(const struct unwind_walk *walk, struct cfi_frame *frame)
{
    struct generated_code *code = space_generated_code(walk->space);
    if (code) {
        struct generated_rule rule =
            *generated_code_rule(code, walk->place.origin->site, frame->regs.ip, frame->is_return);
        enum unwind_result result = step_by_given_rule(walk, rule.given, frame);
        if (result == UNWIND_STUCK)
            result = step_by_scanned_rule(walk, &rule.scanned, frame);
        if (result != UNWIND_STUCK)
            return result;
    }
    *frame = walk->frame;
    return step_by_frame_pointer(walk, frame);
}

// A caller's frame lies above its callee's. Only interrupted code can have an empty frame, as
// vfork() does, and only the return from a signal handler can lead to another stack.
static bool makes_progress(struct unwind_walk *walk, const struct cfi_frame *caller)
{
    uint64_t from = walk->frame.regs.gpr[X86_RSP];
    uint64_t to = caller->regs.gpr[X86_RSP];
    if (to > from)
        return true;
    if (caller->is_return)
        return to == from && !walk->frame.is_return;
    return walk->stack_switches++ < MAX_STACK_SWITCHES;
}

enum unwind_result unwind_step(struct unwind_walk *walk)
{
    if (walk->is_32_bit || walk->depth == MAX_DEPTH)
        return UNWIND_STUCK;

    struct cfi_frame caller = walk->frame;
    enum unwind_result result = UNWIND_STUCK;
    if (walk->place.cfi)
        result = step_by_rule(walk, &caller);
    else if (walk->place.origin->kind == CODE_ANONYMOUS)
        result = step_generated(walk, &caller);
    if (result != UNWIND_STEPPED)
        return result;

    struct code_place place = space_locate(walk->space, cfi_frame_address(&caller));
    if (place.origin->kind == CODE_UNMAPPED || !makes_progress(walk, &caller))
        return UNWIND_STUCK;
    walk->frame = caller;
    walk->place = place;
    walk->depth++;
    return UNWIND_STEPPED;
}

bool unwind_stack(const struct unwind_start *start, struct frame_vec *frames)
{
    struct unwind_walk walk = unwind_begin(start);
    enum unwind_result result;
    do {
        vec_push(frames, unwind_frame(&walk));
        result = unwind_step(&walk);
    } while (result == UNWIND_STEPPED);
    return result == UNWIND_ROOT;
}
