#include "record/waits/blocked_stack.h"

#include "binary/eh_frame.h"
#include "x86/decode.h"
#include "x86/operands.h"

#define LONGEST_PROLOGUE 48 // instructions

// Pushed arguments and alignment make a frame this much larger than its prologue says.
#define SMALL_EXTRA 128
// alloca() can make it any size, and leaves old return addresses in it. In such a frame, only a
// call that names the function is believed.
#define LARGE_EXTRA (64 * KIB)

void blocked_unwinder_deinit(struct blocked_unwinder *unwinder)
{
    vec_foreach (entry, &unwinder->bounds)
        vec_deinit(&entry->value);
    function_bounds_map_deinit(&unwinder->bounds);
}

static int by_start(const void *left, const void *right)
{
    const struct address_range *a = left;
    const struct address_range *b = right;
    return COMPARE(a->start, b->start);
}

static int against_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct address_range *range = item;
    return range_holds(*range, address) ? 0 : COMPARE(address, range->start);
}

static const struct address_range *function_at(struct blocked_unwinder *unwinder,
                                               struct code_place place)
{
    bool is_new;
    struct range_vec *ranges = function_bounds_map_get(&unwinder->bounds, place.image, &is_new);
    if (is_new) {
        eh_frame_ranges(place.image, ranges);
        vec_sort(ranges, by_start);
    }
    if (!ranges->count)
        return NULL;
    return bsearch(&place.address, ranges->items, ranges->count, sizeof *ranges->items,
                   against_range);
}

static bool decode_at(const struct image *image, uint64_t address, struct x86_insn *insn)
{
    struct x86_code_reader code = cfi_code_reader(image);
    return code.decode(code.context, address, insn);
}

// The bytes by which an instruction lowers the stack pointer.
static int64_t stack_taken(const struct x86_insn *insn)
{
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_PUSH)
        return sizeof(uint64_t);
    if (!x86_operand_is_register(&insn->operands[0], ZYDIS_REGISTER_RSP) ||
        insn->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return 0;
    int64_t amount = insn->operands[1].imm.value.s;
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_SUB)
        return MAX(amount, 0);
    return insn->info.mnemonic == ZYDIS_MNEMONIC_ADD ? MAX(-amount, 0) : 0;
}

// How far the prologue leaves RSP below RBP. False if it makes no frame pointer.
static bool measure_frame(const struct image *image, uint64_t address, uint64_t *size)
{
    bool has_frame = false;
    struct x86_insn insn;
    *size = 0;
    for (int i = 0; i < LONGEST_PROLOGUE; i++, address += insn.info.length) {
        if (!decode_at(image, address, &insn) || insn.flow != X86_FLOW_NEXT)
            break;
        if (has_frame)
            *size += (uint64_t)stack_taken(&insn);
        has_frame |= insn.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
                     x86_operand_is_register(&insn.operands[0], ZYDIS_REGISTER_RBP) &&
                     x86_operand_is_register(&insn.operands[1], ZYDIS_REGISTER_RSP);
    }
    return has_frame;
}

static bool moves_stack_by_variable(const struct x86_insn *insn)
{
    ZydisMnemonic mnemonic = insn->info.mnemonic;
    return (mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_MOV) &&
           x86_operand_is_register(&insn->operands[0], ZYDIS_REGISTER_RSP) &&
           insn->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           !x86_operand_is_register(&insn->operands[1], ZYDIS_REGISTER_RBP);
}

static bool has_fixed_frame(const struct image *image, struct address_range function)
{
    struct x86_insn insn;
    for (uint64_t address = function.start; address < function.end; address += insn.info.length) {
        if (!decode_at(image, address, &insn) || moves_stack_by_variable(&insn))
            return false;
    }
    return true;
}

// Whether a call ends just after `caller`. With a `target`, it must be a direct call of that.
static bool follows_call(struct code_place caller, uint64_t target)
{
    return caller.image &&
           x86_follows_call(cfi_code_reader(caller.image), caller.address + 1, target);
}

// Whether `caller`, found `extra` bytes past the frame's least size, is to be believed.
static bool is_caller(struct code_place caller, const struct image *image,
                      struct address_range function, uint64_t extra)
{
    if (caller.image == image && follows_call(caller, function.start))
        return true;
    return extra <= SMALL_EXTRA && follows_call(caller, 0) && has_fixed_frame(image, function);
}

// Takes the step that a walk was stuck at for want of RBP. That is where the caller's own RBP was
// saved, which is just below a return address.
static bool step_by_prologue(struct blocked_unwinder *unwinder, struct unwind_walk *walk)
{
    if (!walk->place.image || (walk->frame.known & 1u << X86_RBP))
        return false;
    const struct address_range *function = function_at(unwinder, walk->place);
    uint64_t size;
    if (!function || !measure_frame(walk->place.image, function->start, &size))
        return false;
    for (uint64_t extra = 0; extra <= LARGE_EXTRA; extra += sizeof(uint64_t)) {
        struct unwind_walk trial = *walk;
        trial.frame.regs.gpr[X86_RBP] = walk->frame.regs.gpr[X86_RSP] + size + extra;
        trial.frame.known |= 1u << X86_RBP;
        enum unwind_result result = unwind_step(&trial);
        if (result == UNWIND_UNREADABLE)
            return false;
        if (result == UNWIND_STEPPED &&
            is_caller(trial.place, walk->place.image, *function, extra)) {
            *walk = trial;
            return true;
        }
    }
    return false;
}

bool blocked_stack_unwind(struct blocked_unwinder *unwinder, struct address_space *space, pid_t tid,
                          const struct task_syscall *call, struct frame_vec *frames)
{
    stack_window_open(&unwinder->window, tid);
    struct unwind_walk walk = unwind_begin(&(struct unwind_start){
        .regs = &(struct x86_regs){ .gpr[X86_RSP] = call->sp, .ip = call->ip },
        .known_regs = 1u << X86_RSP,
        .space = space,
        .stack = { stack_window_read, &unwinder->window },
    });
    enum unwind_result result;
    do {
        vec_push(frames, unwind_frame(&walk));
        result = unwind_step(&walk);
    } while (result == UNWIND_STEPPED ||
             (result == UNWIND_STUCK && step_by_prologue(unwinder, &walk)));
    return result == UNWIND_ROOT;
}
