#include "record/perf/call_chain.h"

#include "run/user_code.h"

// That Intel's last branch record holds. The outermost are lost to deeper ones.
#define MOST_RECORDED_CALLS 32

static const struct code_origin kernel = { .kind = CODE_KERNEL };
static const struct code_origin unmapped = { .kind = CODE_UNMAPPED };

static bool is_marker(uint64_t entry)
{
    return entry >= PERF_CONTEXT_MAX;
}

// The addresses between `marker` and the next one.
static struct cursor part_after(struct cursor chain, uint64_t marker)
{
    while (cursor_left(&chain) && cursor_u64(&chain) != marker)
        continue;
    size_t size = 0;
    for (struct cursor rest = chain; cursor_left(&rest) && !is_marker(cursor_u64(&rest));)
        size += sizeof(uint64_t);
    chain.size = chain.offset + size;
    return chain;
}

void call_chain_add_kernel(const struct perf_sample *sample, struct frame_vec *frames)
{
    struct cursor chain = part_after(sample->call_chain, PERF_CONTEXT_KERNEL);
    cursor_u64(&chain); // where the interrupt came; a precise event has a better address
    vec_push(frames, (struct raw_frame){ &kernel, sample->ip, .is_return = false });
    while (cursor_left(&chain))
        vec_push(frames, (struct raw_frame){ &kernel, cursor_u64(&chain), .is_return = true });
}

uint64_t call_chain_interrupted(const struct perf_sample *sample)
{
    struct cursor chain = part_after(sample->call_chain, PERF_CONTEXT_USER);
    return cursor_u64(&chain);
}

static void add_innermost(struct address_space *space, uint64_t address, struct frame_vec *frames)
{
    struct code_place place = space_locate(space, address);
    vec_push(frames, (struct raw_frame){ place.origin, place.address, .is_return = false });
}

// The C library calls main() and each thread's function, and seldom has frame pointers itself.
static bool seems_root(const struct raw_frame *frame)
{
    return frame->is_return && frame->origin->kind == CODE_FILE &&
           is_runtime_module(frame->origin->path);
}

// The entry point, in the program itself, may come before the C library.
static bool add_recorded_calls(struct cursor calls, struct address_space *space,
                               struct frame_vec *frames)
{
    size_t count = 0;
    for (; cursor_left(&calls); count++) {
        struct code_place call = space_locate(space, cursor_u64(&calls));
        cursor_take(&calls, sizeof(struct perf_branch_entry) - sizeof(uint64_t));
        if (call.origin->kind == CODE_UNMAPPED)
            return false;
        vec_push(frames, (struct raw_frame){ call.origin, call.address + 1, .is_return = true });
    }
    return count < MOST_RECORDED_CALLS &&
           (seems_root(vec_last(frames)) || seems_root(vec_last(frames) - 1));
}

bool call_chain_add_user(const struct perf_record *record, struct address_space *space,
                         struct frame_vec *frames)
{
    struct cursor chain = part_after(record->sample.call_chain, PERF_CONTEXT_USER);
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode > PERF_RECORD_MISC_USER) { // a guest's address, or a hypervisor's
        vec_push(frames, (struct raw_frame){ &unmapped, record->sample.ip, .is_return = false });
        return false;
    }
    if (mode == PERF_RECORD_MISC_KERNEL && !cursor_left(&chain))
        return false;
    uint64_t interrupted = cursor_u64(&chain);
    add_innermost(space, mode == PERF_RECORD_MISC_KERNEL ? interrupted : record->sample.ip, frames);
    if (record->sample.calls.size)
        return add_recorded_calls(record->sample.calls, space, frames);
    while (cursor_left(&chain)) {
        struct code_place call = space_locate(space, cursor_u64(&chain) - 1);
        if (call.origin->kind == CODE_UNMAPPED)
            break;
        vec_push(frames, (struct raw_frame){ call.origin, call.address + 1, .is_return = true });
    }
    return seems_root(vec_last(frames));
}
