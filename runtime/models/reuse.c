#include "runtime/models/reuse.h"

#include "runtime/models/state.h"

#define SLOTS (1u << REUSE_SLOT_BITS)
#define BLOCK_WORDS (REUSE_BLOCK_TICKS / 64)

static uint16_t *slot_of(struct reuse_stack *stack, uint64_t line)
{
    uint64_t at = scramble(line) >> (64 - REUSE_SLOT_BITS);
    while (stack->slots[at] && stack->lines[stack->slots[at] - 1] != line)
        at = (at + 1) % SLOTS;
    return &stack->slots[at];
}

static bool is_marked(const struct reuse_stack *stack, uint32_t tick)
{
    return stack->marks[tick / 64] >> tick % 64 & 1;
}

static void push(struct reuse_stack *stack, uint16_t *slot, uint64_t line)
{
    uint32_t tick = stack->now++;
    stack->lines[tick] = line;
    stack->marks[tick / 64] |= (uint64_t)1 << tick % 64;
    stack->block_marks[tick / REUSE_BLOCK_TICKS]++;
    *slot = (uint16_t)(tick + 1);
}

static void unmark(struct reuse_stack *stack, uint32_t tick)
{
    stack->marks[tick / 64] &= ~((uint64_t)1 << tick % 64);
    stack->block_marks[tick / REUSE_BLOCK_TICKS]--;
}

static void renumber(struct reuse_stack *stack)
{
    uint32_t live = 0;
    for (uint32_t tick = 0; tick < REUSE_TICKS; tick++) {
        stack->lines[live] = stack->lines[tick];
        live += is_marked(stack, tick);
    }
    for (uint32_t i = 0; i < SLOTS; i++)
        stack->slots[i] = 0;
    for (uint32_t i = 0; i < REUSE_TICKS / 64; i++)
        stack->marks[i] = stack->block_marks[i / BLOCK_WORDS] = 0;
    stack->now = 0;
    for (uint32_t i = live > REUSE_DEPTH ? live - REUSE_DEPTH : 0; i < live; i++)
        push(stack, slot_of(stack, stack->lines[i]), stack->lines[i]);
}

static uint32_t marks_after(const struct reuse_stack *stack, uint32_t tick)
{
    uint32_t count = count_bits(stack->marks[tick / 64] >> tick % 64 >> 1);
    uint32_t word = tick / 64 + 1;
    for (; word % BLOCK_WORDS; word++)
        count += count_bits(stack->marks[word]);
    for (uint32_t block = word / BLOCK_WORDS; block * REUSE_BLOCK_TICKS < stack->now; block++)
        count += stack->block_marks[block];
    return count;
}

uint32_t reuse_stack_use(struct reuse_stack *stack, uint64_t line, bool wants_distance)
{
    if (stack->now && stack->lines[stack->now - 1] == line)
        return 0;
    if (stack->now == REUSE_TICKS)
        renumber(stack);
    uint16_t *slot = slot_of(stack, line);
    uint32_t distance = REUSE_FORGOTTEN;
    if (*slot) {
        distance = wants_distance ? marks_after(stack, *slot - 1u) : 0;
        unmark(stack, *slot - 1u);
    }
    push(stack, slot, line);
    return distance;
}
