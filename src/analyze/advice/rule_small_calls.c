// `call`: a hot loop calls one of the user's functions that is so small that the call is much of
// its cost.
#include "analyze/advice/rule.h"
#include "x86/traits.h"

#define MOST_INSTRUCTIONS 20

// Inlining does nothing for a function that waits on one slow instruction.
static bool is_slow(const struct x86_cfg *cfg, uint32_t index)
{
    struct x86_insn insn;
    if (!x86_cfg_decode(cfg, index, &insn) || insn.flow == X86_FLOW_RETURN)
        return false;
    struct x86_traits traits = x86_traits_of(&insn);
    return traits.operation == X86_OP_DIVIDE || traits.operation == X86_OP_SQRT ||
           ((traits.load_bytes || traits.store_bytes) && !traits.is_stack_slot);
}

static bool is_worth_inlining(const struct evidence *evidence, const struct stored_code *code)
{
    if (!code || code->cfg->insns.count > MOST_INSTRUCTIONS || code->loops->loops.count)
        return false;
    double time = 0;
    double slowest = 0;
    for (uint32_t i = 0; i < code->cfg->insns.count; i++) {
        if (x86_flow_is_call(code->cfg->insns.items[i].flow))
            return false;
        time += evidence_time_at(evidence, code, i);
        if (is_slow(code->cfg, i))
            slowest = MAX(slowest, evidence_time_at(evidence, code, i));
    }
    return slowest < 0.6 * time;
}

static void report(struct evidence *evidence, struct advice *advice, const struct suspect *suspect,
                   const struct stored_code *callee)
{
    const struct run *run = evidence->run;
    const struct stored_code *caller = evidence_code(evidence, suspect->place.function);
    uint64_t address = run->frames.items[suspect->place.frame].address;
    const char *name = run->functions.items[callee->function].name;
    struct finding *finding = advice_add(advice, evidence, "call", suspect);
    advice_explain(advice, finding, "A loop calls %s, which is only %zu instructions long.", name,
                   callee->cfg->insns.count);
    if (caller && !stored_code_callee(caller, address)) {
        finding->advice = "The call goes through a pointer. Choose the function outside the loop, "
                          "with a template, a switch or a final class, so that it can be inlined.";
    } else {
        finding->advice = "Let the compiler inline it: define it where the caller can see it, or "
                          "build with -flto, and remove any noinline.";
    }
}

void advise_small_calls(struct evidence *evidence, struct advice *advice)
{
    const struct run *run = evidence->run;
    AUTO(suspects_deinit) struct suspects suspects = { 0 };
    vec_foreach (burden, &evidence->burdens) {
        uint32_t caller = run->stacks.items[burden->stack].caller;
        if (burden->is_explained || burden->stack != burden->own_stack ||
            !run_stack_frame(run, caller)->loop)
            continue;
        struct place place = evidence_place(evidence, caller);
        if (!place.file || run->files.items[place.file].is_user)
            suspects_add(&suspects, run_stack_frame(run, burden->stack)->function, burden, place,
                         1);
    }
    suspects_pick(&suspects, evidence);
    vec_foreach (suspect, &suspects.notable) {
        const struct stored_code *callee = evidence_code(evidence, (uint32_t)suspect->key);
        if (suspect->time >= 2 * LEAST_SHARE * evidence->time &&
            is_worth_inlining(evidence, callee))
            report(evidence, advice, suspect, callee);
    }
}
