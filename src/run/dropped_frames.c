// Takes frames out of a run's stacks: see run_drop_frames().
#include "run/run.h"

// Gives the new id of each stack, which is 0 if nothing is left of it. The caller frees that.
static uint32_t *shorten_stacks(struct run *run, const bool *is_dropped)
{
    uint32_t *new_ids = new_array(uint32_t, run->stacks.count);
    uint32_t kept = 1;
    for (size_t id = 1; id < run->stacks.count; id++) {
        struct run_stack stack = run->stacks.items[id];
        new_ids[id] = stack.caller = new_ids[stack.caller];
        if (!is_dropped[stack.frame]) {
            new_ids[id] = kept;
            run->stacks.items[kept++] = stack;
        }
    }
    run->stacks.count = kept;
    return new_ids;
}

static bool is_charged_to_caller(const struct run *run, const bool *is_dropped,
                                 const struct run_context *context)
{
    return is_dropped[run->stacks.items[context->stack].frame];
}

// The calls of a function are no calls of its caller.
static void forget_calls(struct run *run, const bool *is_dropped)
{
    uint32_t calls = run_find_metric(run, "calls");
    for (size_t id = 1; calls && id < run->totals.count; id++) {
        struct run_total *total = &run->totals.items[id];
        if (total->metric == calls &&
            is_charged_to_caller(run, is_dropped, &run->contexts.items[total->context]))
            total->amount = 0;
    }
}

void run_drop_frames(struct run *run, const bool *is_dropped, uint32_t refuge_frame)
{
    forget_calls(run, is_dropped);
    run_foreach (context, &run->contexts)
        context->skid = is_charged_to_caller(run, is_dropped, context) ? 0 : context->skid;
    AUTO_FREE uint32_t *new_ids = shorten_stacks(run, is_dropped);
    uint32_t refuge = 0;
    run_foreach (context, &run->contexts) {
        if (!new_ids[context->stack] && !refuge) {
            refuge = (uint32_t)run->stacks.count;
            vec_push(&run->stacks, (struct run_stack){ .frame = refuge_frame });
        }
        context->stack = new_ids[context->stack] ?: refuge;
    }
}
