#include "record/write/state_writer.h"

#include "record/kernel_entry.h"
#include "record/waits/syscalls.h"

#define NO_SYSCALL UINT32_MAX

void state_writer_deinit(struct state_writer *states)
{
    id_map_deinit(&states->ids);
}

static uint32_t state_id(struct state_writer *states, enum thread_state state, uint32_t syscall)
{
    if (state == STATE_UNKNOWN)
        return 0;
    uint32_t *id = id_map_get(&states->ids, (uint64_t)state << 32 | syscall, NULL);
    if (!*id) {
        AUTO_FREE char *number = syscall == NO_SYSCALL ? NULL : xasprintf("%u", syscall);
        struct run_state row = { state_name(state), syscall_name(syscall) ?: number };
        *id = run_writer_add(states->writer, RUN_STATES, &row);
    }
    return *id;
}

uint32_t state_writer_plain(struct state_writer *states, enum thread_state state)
{
    return state_id(states, state, NO_SYSCALL);
}

static const struct raw_frame *innermost_user_frame(const struct raw_sample *sample)
{
    for (size_t i = 0; i < sample->depth; i++) {
        if (sample->frames[i].origin->kind != CODE_KERNEL)
            return &sample->frames[i];
    }
    return NULL;
}

static uint32_t kernel_state_of(struct state_writer *states, const struct raw_sample *sample)
{
    const struct raw_frame *frame = innermost_user_frame(sample);
    if (!frame || !sample->has_regs)
        return state_writer_plain(states, STATE_SYSTEM);
    const struct x86_regs *regs = &sample->regs;
    if (kernel_entry_is_fault(regs, frame->origin->image, frame->address))
        return state_writer_plain(states, STATE_FAULT);
    uint32_t number;
    bool is_named = kernel_entry_syscall(states->catalog, frame, &number);
    return state_id(states, STATE_SYSTEM, is_named ? number : NO_SYSCALL);
}

uint32_t state_writer_state_of(struct state_writer *states, const struct raw_sample *sample)
{
    uint32_t syscall = sample->has_syscall ? sample->syscall : NO_SYSCALL;
    if (sample->wait.duration)
        return state_id(states, sample->wait.state, syscall);
    if (sample->has_syscall)
        return state_id(states, STATE_SYSTEM, syscall);
    return sample->is_in_kernel ? kernel_state_of(states, sample)
                                : state_writer_plain(states, STATE_USER);
}

void state_writer_amend(struct state_writer *states, const struct raw_sample *sample,
                        struct run_sample *row)
{
    static const struct run_metric wait_time = {
        .name = RUN_WAIT_TIME,
        .unit = "ns",
        .basis = BASIS_MEASURED,
        .is_sampled = true,
        .has_callers = true,
        .period = RUN_UNKNOWN,
    };
    if (!sample->wait.duration)
        return;
    if (!states->wait_metric)
        states->wait_metric = run_writer_add(states->writer, RUN_METRICS, &wait_time);
    row->metric = states->wait_metric;
    row->amount = (int64_t)sample->wait.duration;
    row->is_from_clock = true;
}
