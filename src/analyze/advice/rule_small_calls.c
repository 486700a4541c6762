// `call`: a hot loop calls functions that are so small that the call is much of their cost.
#include <math.h>

#include "analyze/advice/effort.h"
#include "analyze/advice/forecast.h"
#include "x86/traits.h"

#define MOST_INSTRUCTIONS 24

// What any recent core roughly takes, beyond issuing them, for a call and its return.
#define CALL_CYCLES 3
#define INSTRUCTIONS_A_CYCLE 4.0

// Inlining does nothing for a loop that has this much of its time in one access.
#define MOST_WAITING 0.8

// A loop, and the small functions that it calls.
struct callers {
    struct effort loop;
    struct effort callees;
    struct u32_vec functions; // the callees
    const struct stored_code *costliest;
    double costliest_time;
    double longest_wait;
};

static void callers_deinit(struct callers *callers)
{
    vec_deinit(&callers->functions);
}

static bool is_small(const struct stored_code *code)
{
    if (!code || code->cfg->insns.count > MOST_INSTRUCTIONS || code->loops->loops.count)
        return false;
    vec_foreach (insn, &code->cfg->insns) {
        if (x86_flow_is_call(insn->flow))
            return false;
    }
    return true;
}

// Tells the loops that call small functions apart; 0 for any other time.
static uint64_t key_of(struct evidence *evidence, const struct cost_row *cost_row)
{
    const struct run *run = evidence->run;
    uint32_t caller = run->stacks.items[cost_row->stack].caller;
    const struct run_frame *call = run_stack_frame(run, caller);
    const struct run_frame *leaf = run_stack_frame(run, cost_row->stack);
    if (cost_row->is_explained || !call->loop ||
        (cost_row->own_stack != cost_row->stack && cost_row->own_stack != caller))
        return 0;
    // What the C library's functions cost is for the rule about libraries to say.
    if (cost_row->own_stack == caller &&
        run_frame_function(run, leaf)->module != run_frame_function(run, call)->module)
        return 0;
    struct place place = evidence_place(evidence, caller);
    if ((place.file && !run->files.items[place.file].is_user) ||
        !is_small(evidence_code(evidence, leaf->function)))
        return 0;
    return (uint64_t)call->function << 32 | call->loop;
}

static double longest_wait(const struct evidence *evidence, const struct stored_code *code)
{
    double longest = 0;
    for (uint32_t i = 0; i < code->cfg->insns.count; i++) {
        struct x86_insn insn;
        if (!x86_cfg_decode(code->cfg, i, &insn) || insn.flow == X86_FLOW_RETURN)
            continue;
        struct x86_traits traits = x86_traits_of(&insn);
        if ((traits.load_bytes || traits.store_bytes) && !traits.is_stack_slot)
            longest = fmax(longest, evidence_time_at(evidence, code, i));
    }
    return longest;
}

static void add_callee(struct callers *callers, struct evidence *evidence, uint32_t function)
{
    vec_foreach (known, &callers->functions) {
        if (*known == function)
            return;
    }
    vec_push(&callers->functions, function);
    const struct stored_code *code = evidence_code(evidence, function);
    double before = callers->callees.time;
    effort_add_loop(&callers->callees, evidence, code, 0, 1);
    if (callers->callees.time - before >= callers->costliest_time) {
        callers->costliest_time = callers->callees.time - before;
        callers->costliest = code;
    }
    callers->longest_wait = fmax(callers->longest_wait, longest_wait(evidence, code));
}

// The time of the loop and its callees once they are inlined, over their time now.
static double inlined_ratio(const struct callers *callers)
{
    const struct effort *loop = &callers->loop;
    const struct effort *callees = &callers->callees;
    double now = (loop->all + callees->all) / INSTRUCTIONS_A_CYCLE +
                 CALL_CYCLES * (double)callers->functions.count;
    double left = loop->work + loop->branches + callees->work + callees->branches + 1;
    double ratio = fmax(left / INSTRUCTIONS_A_CYCLE, 1) / now;
    double dividing = (loop->dividing + callees->dividing) / (loop->time + callees->time);
    return dividing + (1 - dividing) * ratio;
}

static const char *advice_for(const struct stored_code *caller, uint64_t call)
{
    if (!stored_code_callee(caller, call))
        return "The call goes through a pointer. Choose the function outside the loop, with a "
               "template, a switch or a final class, so that it can be inlined.";
    return "Let the compiler inline it: define it where the caller can see it, or build with "
           "-flto, and remove any noinline.";
}

static void examine(struct evidence *evidence, struct advice *advice, struct hot_spot hot_spot)
{
    const struct run *run = evidence->run;
    const struct stored_code *caller = evidence_code(evidence, (uint32_t)(hot_spot.key >> 32));
    if (!caller)
        return;
    AUTO(callers_deinit) struct callers callers = { 0 };
    effort_add_loop(&callers.loop, evidence, caller, (uint32_t)hot_spot.key, 1);
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (key_of(evidence, cost_row) == hot_spot.key)
            add_callee(&callers, evidence, run_stack_frame(run, cost_row->stack)->function);
    }
    double ratio = inlined_ratio(&callers);
    struct forecast forecast = { BASIS_MODELLED, ratio, ratio / COUNTING_ERROR / COUNTING_ERROR,
                                 ratio * COUNTING_ERROR };
    // A loop that takes far longer than its callees is slow for reasons of its own.
    hot_spot.time += fmin(callers.loop.time, 2 * hot_spot.time);
    if (!forecast_is_worth_it(forecast) || callers.longest_wait > MOST_WAITING * hot_spot.time)
        return;

    struct finding *finding = advice_add_forecast(advice, evidence, "call", &hot_spot, forecast);
    advice_explain(advice, finding, "A loop calls %s, which is only %zu instructions long.",
                   run->functions.items[callers.costliest->function].name,
                   callers.costliest->cfg->insns.count);
    advice_explain(
        advice, finding,
        "An iteration has about %.0f instructions, of which %.0f do its work (modelled).",
        callers.loop.all + callers.callees.all, callers.loop.work + callers.callees.work);
    finding->advice = advice_for(caller, run->frames.items[hot_spot.place.frame].address);
}

void advise_small_calls(struct evidence *evidence, struct advice *advice)
{
    const struct run *run = evidence->run;
    AUTO(hot_spots_deinit) struct hot_spots hot_spots = { 0 };
    vec_foreach (cost_row, &evidence->cost_rows) {
        uint64_t key = key_of(evidence, cost_row);
        if (key)
            hot_spots_add(&hot_spots, key, cost_row,
                          evidence_place(evidence, run->stacks.items[cost_row->stack].caller), 1);
    }
    hot_spots_pick(&hot_spots, evidence);
    vec_foreach (hot_spot, &hot_spots.notable) {
        if (hot_spot->time >= 2 * LEAST_SHARE * evidence->time)
            examine(evidence, advice, *hot_spot);
    }
}
