#include "record/write/stack_writer.h"

#include "base/clock.h"
#include "base/map.h"
#include "x86/stall.h"

// The one that all shallow stacks share.
#define COMMON_PREVIOUS_STACK 0

// Events have no common unit, so each of their samples makes code as hot as a usual timer sample.
#define EVENT_WEIGHT NS_PER_MS

// One frame of the last sample, and the stack that ends in it.
struct step {
    const struct code_origin *origin;
    uint64_t address;
    uint32_t frame;
    uint32_t stack;
    struct catalog_function *function;
};

// Successive samples mostly share their outer frames, which need no second lookup.
struct previous_stack {
    VEC_FIELDS(struct step); // root first
    uint32_t root;
};

MAP_TYPE(previous_stack_map, pid_t, struct previous_stack);
MAP_TYPE(stall_map, struct code_point, uint64_t);

struct stack_writer {
    struct run_writer *writer;
    struct catalog *catalog;
    struct jit_names *jit;
    struct stall_map stalls;
    struct previous_stack_map previous_stacks; // each thread with a deep stack has its own
    VEC(struct catalog_function *) functions;  // of the current sample, innermost first
};

struct stack_writer *stack_writer_create(struct run_writer *writer, struct catalog *catalog,
                                         struct jit_names *jit)
{
    struct stack_writer *stacks = new_object(struct stack_writer);
    *stacks = (struct stack_writer){ .writer = writer, .catalog = catalog, .jit = jit };
    return stacks;
}

void stack_writer_destroy(struct stack_writer *stacks)
{
    vec_foreach (entry, &stacks->previous_stacks)
        vec_deinit(&entry->value);
    previous_stack_map_deinit(&stacks->previous_stacks);
    stall_map_deinit(&stacks->stalls);
    vec_deinit(&stacks->functions);
    free(stacks);
}

void stack_writer_forget(struct stack_writer *stacks, pid_t tid)
{
    struct previous_stack *previous_stack = previous_stack_map_find(&stacks->previous_stacks, tid);
    if (!previous_stack)
        return;
    vec_deinit(previous_stack);
    previous_stack_map_remove(&stacks->previous_stacks, tid);
}

uint32_t stack_writer_marker(struct stack_writer *stacks, const char *module, const char *name)
{
    return run_writer_stack(stacks->writer, 0, catalog_marker(stacks->catalog, module, name).id);
}

static size_t count_kernel_frames(const struct raw_sample *sample)
{
    size_t count = 0;
    while (count < sample->depth && sample->frames[count].origin->kind == CODE_KERNEL)
        count++;
    return count;
}

// The instruction that the innermost user frame is charged to.
static struct x86_stall find_stall(struct catalog *catalog, const struct raw_sample *sample,
                                   const struct raw_frame *frame)
{
    const struct x86_loops *loops = NULL;
    if (!frame->origin->site && (sample->skid == SAMPLE_AFTER || sample->is_in_kernel))
        loops = catalog_loops_at(catalog, frame->origin, frame->address - sample->is_in_kernel);
    const struct x86_regs *regs = sample->has_regs ? &sample->regs : NULL;
    if (!loops)
        return (struct x86_stall){ .address = frame->address };
    if (sample->is_in_kernel)
        return x86_find_kernel_entry(loops->cfg, frame->address, regs);
    return x86_find_stall(loops, frame->address, regs);
}

// With no registers, as in most imports, that depends on the place alone.
static struct x86_stall recall_stall(struct stack_writer *stacks, const struct raw_sample *sample,
                                     const struct raw_frame *frame)
{
    if (sample->has_regs || sample->is_in_kernel || sample->skid != SAMPLE_AFTER)
        return find_stall(stacks->catalog, sample, frame);
    bool is_new;
    uint64_t *address = stall_map_get(
        &stacks->stalls, (struct code_point){ frame->origin, frame->address }, &is_new);
    if (is_new)
        *address = find_stall(stacks->catalog, sample, frame).address;
    return (struct x86_stall){ .address = *address };
}

static struct catalog_frame frame_of(struct stack_writer *stacks, const struct raw_frame *raw,
                                     uint64_t time)
{
    if (raw->origin->site)
        return jit_names_frame(stacks->jit, raw->origin, raw->address - raw->is_return, time);
    return raw->is_return ? catalog_caller_frame(stacks->catalog, raw->origin, raw->address)
                          : catalog_frame_at(stacks->catalog, raw->origin, raw->address);
}

// Makes this the frame at `level` of the previous stack, which holds the sample's frames before
// that level. Generated code is looked up every time, for other code may have taken its address.
static void take_step(struct stack_writer *stacks, struct previous_stack *previous_stack,
                      size_t level, const struct raw_frame *raw, uint64_t time)
{
    const struct code_origin *origin = raw->origin;
    uint64_t address = raw->address - raw->is_return;
    const struct step *last = level < previous_stack->count ? &previous_stack->items[level] : NULL;
    bool is_same_place = last && last->origin == origin && last->address == address;
    if (is_same_place && !origin->site)
        return;

    struct catalog_frame frame = frame_of(stacks, raw, time);
    if (is_same_place && last->frame == frame.id)
        return;
    uint32_t caller = level ? previous_stack->items[level - 1].stack : previous_stack->root;
    uint32_t stack = run_writer_stack(stacks->writer, caller, frame.id);
    previous_stack->count = level;
    vec_push(previous_stack, (struct step){ origin, address, frame.id, stack, frame.function });
}

static struct previous_stack *previous_stack_for(struct stack_writer *stacks,
                                                 const struct raw_sample *sample)
{
    pid_t key = sample->depth >= FEED_DEEP_STACK ? sample->tid : COMMON_PREVIOUS_STACK;
    struct previous_stack *previous_stack =
        previous_stack_map_get(&stacks->previous_stacks, key, NULL);
    uint32_t root = sample->is_truncated ? stack_writer_marker(stacks, NULL, RUN_TRUNCATED) : 0;
    if (root != previous_stack->root)
        previous_stack->count = 0;
    previous_stack->root = root;
    return previous_stack;
}

// The kernel's frames are left out, unless there are no others. So is direct recursion.
static void charge(struct stack_writer *stacks, const struct previous_stack *previous_stack,
                   const struct raw_sample *sample, size_t user_frame)
{
    stacks->functions.count = 0;
    for (size_t level = sample->depth - MIN(user_frame, sample->depth - 1); level-- > 0;) {
        struct catalog_function *function = previous_stack->items[level].function;
        if (!stacks->functions.count || function != *vec_last(&stacks->functions))
            vec_push(&stacks->functions, function);
    }
    catalog_charge(stacks->catalog, stacks->functions.items, stacks->functions.count,
                   sample->event ? EVENT_WEIGHT : sample->cpu_time);
}

static struct code_point culprit_of(const struct raw_sample *sample, size_t user_frame,
                                    struct x86_stall stall)
{
    if (user_frame == sample->depth)
        return (struct code_point){ 0 };
    const struct raw_frame *frame = &sample->frames[user_frame];
    bool is_known = stall.has_data_address ||
                    (!sample->is_in_kernel &&
                     (sample->skid == SAMPLE_EXACT || stall.address != frame->address));
    return (struct code_point){ is_known ? frame->origin : NULL, stall.address };
}

struct written_stack stack_writer_add(struct stack_writer *stacks, const struct raw_sample *sample)
{
    if (!sample->depth) {
        const char *name = sample->wait.state == STATE_RUNNABLE ? RUN_RUNNABLE : RUN_TRUNCATED;
        return (struct written_stack){ .id = stack_writer_marker(stacks, NULL, name) };
    }
    size_t user_frame = count_kernel_frames(sample);
    struct x86_stall stall = { 0 };
    if (user_frame < sample->depth)
        stall = recall_stall(stacks, sample, &sample->frames[user_frame]);

    struct previous_stack *previous_stack = previous_stack_for(stacks, sample);
    for (size_t level = 0; level < sample->depth; level++) {
        size_t i = sample->depth - 1 - level;
        struct raw_frame frame = sample->frames[i];
        if (i == user_frame)
            frame = (struct raw_frame){ .origin = frame.origin, .address = stall.address };
        take_step(stacks, previous_stack, level, &frame, sample->time);
    }
    charge(stacks, previous_stack, sample, user_frame);
    return (struct written_stack){
        .id = previous_stack->items[sample->depth - 1].stack,
        .skid = user_frame ? 0 : (int32_t)(sample->frames[0].address - stall.address),
        .has_data_address = stall.has_data_address,
        .data_address = stall.data_address,
        .culprit = culprit_of(sample, user_frame, stall),
    };
}
