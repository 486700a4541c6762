#include "analyze/threads/spinning.h"

#include "base/text.h"
#include "run/stored_code.h"
#include "x86/operands.h"
#include "x86/traits.h"

// A longer loop does work of its own between its waits.
#define MOST_INSTRUCTIONS 48

struct loop_body {
    unsigned instructions;
    bool gives_way; // by a pause or a yield
    bool loads;
    bool works;
    x86_reg_set written;
    x86_reg_set inherited; // read before they are written
};

static bool is_yield(const char *name)
{
    return name && strstr(name, "sched_yield");
}

static void describe(const struct stored_code *code, uint32_t index, struct loop_body *body)
{
    struct x86_insn insn;
    if (++body->instructions > MOST_INSTRUCTIONS || !x86_cfg_decode(code->cfg, index, &insn))
        return;
    struct x86_traits traits = x86_traits_of(&insn);
    body->gives_way |= insn.info.mnemonic == ZYDIS_MNEMONIC_PAUSE ||
                       (traits.is_call && is_yield(stored_code_callee(code, insn.address)));
    body->loads |= traits.load_bytes && !traits.is_stack_slot;
    body->works |= traits.store_bytes || traits.is_call;
    body->inherited |= x86_read_registers(&insn) & ~body->written;
    body->written |= x86_written_registers(&insn);
}

// A loop that stores nothing and carries nothing round can be ended only by another thread.
static bool waits(const struct loop_body *body)
{
    bool watches = body->loads && !body->works && !(body->inherited & body->written);
    return body->instructions <= MOST_INSTRUCTIONS && (body->gives_way || watches);
}

static void describe_loops(const struct run *run, uint32_t function, struct loop_body *bodies)
{
    AUTO_PTR(stored_code_destroy) struct stored_code *code = stored_code_create(run, function);
    for (uint32_t i = 0; code && i < code->cfg->insns.count; i++) {
        uint32_t frame = stored_code_frame_at(code, code->cfg->insns.items[i].address);
        uint32_t loop = run->frames.items[frame].loop;
        if (!loop)
            continue;
        describe(code, i, &bodies[loop]);
        bodies[loop].works |= !run->loops.items[loop].is_innermost;
    }
}

bool *find_spinning(const struct run *run)
{
    bool *spins = new_array(bool, run->contexts.count);
    if (run->threads.count - 1 < 2)
        return spins;
    AUTO_FREE struct loop_body *bodies = new_array(struct loop_body, run->loops.count);
    AUTO_FREE bool *is_described = new_array(bool, run->functions.count);
    run_foreach (context, &run->contexts) {
        const struct run_frame *frame = run_stack_frame(run, context->stack);
        if (frame->loop && !is_described[frame->function]) {
            is_described[frame->function] = true;
            describe_loops(run, frame->function, bodies);
        }
        spins[run_id(&run->contexts, context)] =
            waits(&bodies[frame->loop]) || is_yield(run_frame_function(run, frame)->name) ||
            is_yield(run->states.items[context->state].syscall);
    }
    return spins;
}
