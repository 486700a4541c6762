#include "record/frame_memory.h"

void frame_memory_deinit(struct frame_memory *memory)
{
    vec_foreach (entry, &memory->by_thread)
        free(entry->value.room);
    remembered_stacks_deinit(&memory->by_thread);
}

void frame_memory_forget(struct frame_memory *memory, pid_t tid)
{
    struct remembered_stack *stack = remembered_stacks_find(&memory->by_thread, tid);
    if (!stack)
        return;
    free(stack->room);
    remembered_stacks_remove(&memory->by_thread, tid);
}

static bool frames_equal(const struct raw_frame *a, const struct raw_frame *b)
{
    return a->address == b->address && a->origin == b->origin && a->is_return == b->is_return &&
           a->sp == b->sp;
}

size_t frame_memory_count_shared(const struct frame_memory *memory, const struct raw_sample *sample)
{
    const struct remembered_stack *stack = remembered_stacks_find(&memory->by_thread, sample->tid);
    size_t most = stack ? MIN(stack->depth, sample->depth) : 0;
    size_t count = 0;
    while (count < most && frames_equal(&stack->room[stack->capacity - 1 - count],
                                        &sample->frames[sample->depth - 1 - count]))
        count++;
    return count;
}

static void make_room(struct remembered_stack *stack, size_t depth)
{
    size_t capacity = depth + depth / 2;
    struct raw_frame *room = new_array(struct raw_frame, capacity);
    if (stack->room)
        memcpy(room + capacity - stack->capacity, stack->room, stack->capacity * sizeof *room);
    free(stack->room);
    stack->room = room;
    stack->capacity = capacity;
}

const struct raw_frame *frame_memory_update(struct frame_memory *memory,
                                            const struct raw_sample *sample, size_t shared)
{
    struct remembered_stack *stack = remembered_stacks_get(&memory->by_thread, sample->tid, NULL);
    if (stack->capacity < sample->depth)
        make_room(stack, sample->depth);
    stack->depth = sample->depth;
    struct raw_frame *frames = stack->room + stack->capacity - sample->depth;
    memcpy(frames, sample->frames, (sample->depth - shared) * sizeof *frames);
    return frames;
}
