// A simulated thread has called a marker.
#include "simulate/supervise/internal.h"

// The stack pointer never rises above this, so only a marker ends the region.
#define UNTIL_MARKED UINT64_MAX

static void choose(struct sim_thread *thread, bool is_chosen)
{
    struct sim_banks *banks = &thread->banks;
    uint64_t *region_rsp = &thread_locals(thread)->region_rsp;
    if (is_chosen == banks->is_chosen)
        return;
    banks->is_chosen = is_chosen;
    if (is_chosen)
        banks->outer_rsp = *region_rsp;
    *region_rsp = is_chosen ? UNTIL_MARKED : banks->outer_rsp;
}

void sim_change_mark(struct supervisor *supervisor, struct sim_thread *thread)
{
    const struct supervisor_options *options = &supervisor->options;
    struct sim_banks *banks = &thread->banks;
    sim_thread_bank_counts(thread);
    banks->mark = (uint32_t)thread->regs.rsi;
    banks->is_paused = thread->regs.rdx;
    if (options->region)
        choose(thread,
               marks_include(options->marks, banks->mark, sim_region_name(options->region)));
    if (banks->is_paused && thread->space->thread_count > 1 && options->client.remark)
        options->client.remark(options->client.context,
                               "In a simulation, payoff_pause() and payoff_resume() reach other "
                               "threads only at their next marker.");
}
