// A run's stacks numbered depth first, with those that are equal merged. So the stacks below any
// one follow it without a gap, and like stacks lie together. Number 0 is the empty stack.
#pragma once

#include "run/run.h"

struct ordered_stack {
    uint32_t frame;
    uint32_t depth;
};

struct stack_order {
    VEC(struct ordered_stack) stacks;
    uint32_t *numbers; // by id in the run
};

void stack_order_init(struct stack_order *order, const struct run *run);
void stack_order_deinit(struct stack_order *order);
