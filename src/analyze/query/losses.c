#include "analyze/query/losses.h"

#include <math.h>

#include "run/states.h"

// Keeps a sum of time, times instructions a cycle, in range whatever a run file says.
#define MOST_IPC 64

void losses_add(const struct why *why, uint32_t time_metric, const struct run_total *cost,
                int64_t sums[LOSS_SLOT_COUNT])
{
    const struct run *run = why->run;
    const struct run_context *context = &run->contexts.items[cost->context];
    if (cost->metric != time_metric || !cost->samples ||
        state_named(run->states.items[context->state].name) != STATE_USER)
        return;
    const struct why_code *code =
        why_of_function(why, run_stack_frame(run, context->stack)->function);
    if (!code || code->split.basis != BASIS_MEASURED)
        return;
    why_part_foreach (part)
        sums[part] += llround(code->split.parts[part] * (double)cost->amount);
    sums[LOSS_REPLAYED] += cost->amount;
    if (code->ipc >= 0 && code->ipc <= MOST_IPC) {
        sums[LOSS_IPC_TIME] += cost->amount / MOST_IPC;
        sums[LOSS_IPC] += llround(code->ipc * (double)cost->amount / MOST_IPC);
    }
}
