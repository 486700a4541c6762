#include "analyze/query/stack_order.h"

MAP_TYPE(stack_map, struct run_stack, bool);

// Gives the position in `distinct` of each of the run's stacks. A caller precedes its callees.
static void merge(const struct run *run, struct stack_map *distinct, uint32_t *positions)
{
    stack_map_position(distinct, (struct run_stack){ 0 });
    for (size_t id = 1; id < run->stacks.count; id++) {
        struct run_stack stack = run->stacks.items[id];
        stack.caller = positions[stack.caller];
        positions[id] = stack_map_position(distinct, stack);
    }
    hash_index_deinit(&distinct->index);
}

// Each stack gets the next free stretch of its caller's, with room for all that it calls.
static void number(const struct stack_map *distinct, uint32_t *numbers)
{
    AUTO_FREE uint32_t *sizes = new_array(uint32_t, distinct->count);
    AUTO_FREE uint32_t *used = new_array(uint32_t, distinct->count);
    for (size_t i = distinct->count - 1; i > 0; i--) {
        sizes[i]++;
        sizes[distinct->items[i].key.caller] += sizes[i];
    }
    for (size_t i = 1; i < distinct->count; i++) {
        uint32_t caller = distinct->items[i].key.caller;
        numbers[i] = numbers[caller] + 1 + used[caller];
        used[caller] += sizes[i];
    }
}

void stack_order_init(struct stack_order *order, const struct run *run)
{
    *order = (struct stack_order){ .numbers = new_array(uint32_t, run->stacks.count) };
    AUTO(stack_map_deinit) struct stack_map distinct = { 0 };
    merge(run, &distinct, order->numbers);
    AUTO_FREE uint32_t *numbers = new_array(uint32_t, distinct.count);
    number(&distinct, numbers);

    vec_resize(&order->stacks, distinct.count);
    for (size_t i = 1; i < distinct.count; i++) {
        struct run_stack stack = distinct.items[i].key;
        uint32_t depth = order->stacks.items[numbers[stack.caller]].depth + 1;
        order->stacks.items[numbers[i]] = (struct ordered_stack){ stack.frame, depth };
    }
    for (size_t id = 0; id < run->stacks.count; id++)
        order->numbers[id] = numbers[order->numbers[id]];
}

void stack_order_deinit(struct stack_order *order)
{
    vec_deinit(&order->stacks);
    free(take(&order->numbers));
}
