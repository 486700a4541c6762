// `call` and `branch`: code calls functions that are so small that the call is much of their cost.
#include "analyze/advice/effort.h"
#include "analyze/advice/remedies.h"
#include "base/file.h"
#include "base/text.h"

#define MOST_INSTRUCTIONS 48

// What any recent core roughly takes, beyond issuing them, for a call and its return.
#define CALL_CYCLES 3
#define INSTRUCTIONS_A_CYCLE 4.0

// Some code, and the small functions that it calls.
struct calls {
    struct u32_vec rows; // in those
    double time;
    struct effort effort; // of one pass through both
    unsigned count;       // of the places that call
    double waiting;       // the callees' time that is not the core's
    const struct cost_row *costliest;
};

static void calls_deinit(struct calls *calls)
{
    vec_deinit(&calls->rows);
}

static bool is_small(const struct stored_code *stored)
{
    return stored && stored->cfg->insns.count <= MOST_INSTRUCTIONS && !stored->loops->loops.count;
}

static uint32_t call_of(const struct run *run, const struct cost_row *row)
{
    return run->stacks.items[run->stacks.items[row->stack].caller].frame;
}

// Without replay, a callee that waits for memory is known by the time at its loads.
static double waiting_in(const struct facts *facts, const struct cost_row *row)
{
    const struct why_code *callee =
        why_of_function(&facts->why, row_frame(facts->run, row)->function);
    if (callee && callee->split.basis)
        return row->time * (callee->split.parts[WHY_MEMORY] + callee->split.parts[WHY_BRANCHES]);
    const struct run_datum *datum =
        &facts->run->data.items[facts->run->contexts.items[row->context].datum];
    return text_equal(facts->run->objects.items[datum->object].kind, RUN_OBJECT_HEAP) ? row->time
                                                                                      : 0;
}

static void find_calls(const struct hot_code *code, struct calls *calls)
{
    const struct facts *facts = code->facts;
    AUTO(id_map_deinit) struct id_map sites = { 0 };
    vec_foreach (position, &code->rows->callees) {
        const struct cost_row *row = facts_row(facts, *position);
        uint32_t function = row_frame(facts->run, row)->function;
        const struct stored_code *callee = evidence_code(facts->evidence, function);
        if (!is_small(callee) || row->family || function == code->function)
            continue;
        bool is_new;
        id_map_get(&sites, call_of(facts->run, row), &is_new);
        if (is_new)
            effort_add_loop(&calls->effort, facts->evidence, callee, 0, 1);
        vec_push(&calls->rows, *position);
        calls->time += row->time;
        calls->waiting += waiting_in(facts, row);
        if (!calls->costliest || row->time > calls->costliest->time)
            calls->costliest = row;
    }
    calls->count = (unsigned)sites.count;
    if (calls->count && code->stored)
        effort_add_loop(&calls->effort, facts->evidence, code->stored, code->loop, 1);
}

// The core's time once they are inlined, over its time now.
static double inlined_ratio(const struct hot_code *code, const struct calls *calls)
{
    const struct effort *effort = &calls->effort;
    double now = effort->all / INSTRUCTIONS_A_CYCLE + CALL_CYCLES * calls->count;
    double ratio = fmax((effort->all - effort->shuffling) / INSTRUCTIONS_A_CYCLE, 1) / now;
    double dividing = fmin(effort->dividing / (code->time + calls->time), 1);
    return dividing + (1 - dividing) * ratio;
}

static struct proposal *propose_with_callees(const struct hot_code *code, const struct calls *calls,
                                             struct proposals *proposals, const char *cause,
                                             struct forecast forecast)
{
    struct proposal *proposal = propose(proposals, code, cause, ODDS_LIKELY, forecast);
    if (!proposal)
        return NULL;
    vec_foreach (position, &calls->rows)
        proposal_take(proposal, facts_row(code->facts, *position));
    struct place call = why_place(code->facts->run, call_of(code->facts->run, calls->costliest));
    if (code->facts->run->files.items[call.file].is_user)
        proposal->place = call;
    return proposal;
}

static void advise_inlining(const struct hot_code *code, const struct calls *calls,
                            struct proposal *proposal)
{
    const struct run *run = code->facts->run;
    const struct run_function *caller = &run->functions.items[code->function];
    const struct run_function *callee = run_frame_function(run, row_frame(run, calls->costliest));
    const char *label =
        stored_code_callee(code->stored, run->frames.items[call_of(run, calls->costliest)].address);
    if (compiler_has_flag(&code->compiler, "-fno-inline*")) {
        proposal->advice = "Build without -fno-inline.";
    } else if (!label) {
        proposal->advice = "The call goes through a pointer. Choose the function outside the loop, "
                           "with a template, a switch or a final class, so that it can be inlined.";
    } else if (callee->module != caller->module || strchr(label, '@')) {
        proposal->advice = "The call goes through a shared library's table. Define the function in "
                           "a header, as static inline.";
    } else if (callee->file != caller->file &&
               (proposal->flags = flags_lacking(code->facts, code->function, FLAG_LTO))) {
        say(proposal, "It is defined in %s, where the compiler cannot see it from here.",
            callee->file ? path_base(run->files.items[callee->file].path) : "another file");
        proposal->odds = ODDS_SURE;
    } else {
        proposal->advice =
            "Have the compiler inline it: define it where the caller can see it, as "
            "static inline with __attribute__((always_inline)), and remove any noinline.";
    }
}

void inline_calls(const struct hot_code *code, struct proposals *proposals)
{
    AUTO(calls_deinit) struct calls calls = { 0 };
    find_calls(code, &calls);
    if (!calls.count || !code->stored)
        return;
    double waiting = (calls.waiting + code->time * (1 - code->diagnosis.parts[WHY_CORE])) /
                     (code->time + calls.time);
    waiting = fmax(waiting, misprediction_share(code->facts, hot_code_counts(code, true)));
    double ratio = waiting + (1 - waiting) * inlined_ratio(code, &calls);
    struct proposal *proposal = propose_with_callees(
        code, &calls, proposals, "call", forecast_about(BASIS_MODELLED, ratio, COUNTING_ERROR));
    if (!proposal)
        return;
    const struct run *run = code->facts->run;
    uint32_t callee = row_frame(run, calls.costliest)->function;
    say(proposal,
        "It calls %s, which is only %zu instructions long. With its small callees it runs about "
        "%.0f instructions, of which %.0f only call, return or pass values along (modelled).",
        run->functions.items[callee].name,
        evidence_code(code->facts->evidence, callee)->cfg->insns.count, calls.effort.all,
        calls.effort.shuffling);
    advise_inlining(code, &calls, proposal);
}

// The time that is lost falls on the callee's first instruction.
void foresee_target(const struct hot_code *code, struct proposals *proposals)
{
    uint32_t frame = simulated_branch(code, 1).frame;
    const struct hot_insn *call =
        hot_code_insn_at(code, code->facts->run->frames.items[frame].address);
    AUTO(calls_deinit) struct calls calls = { 0 };
    if (call && call->insn.flow == X86_FLOW_INDIRECT_CALL)
        find_calls(code, &calls);
    double lost = misprediction_share(code->facts, hot_code_counts(code, true));
    if (!calls.count || !forecast_is_worth_it(forecast_at_best(1 - lost)))
        return;
    struct proposal *proposal =
        propose_with_callees(code, &calls, proposals, "branch",
                             forecast_at_best((1 - lost) * inlined_ratio(code, &calls)));
    if (!proposal)
        return;
    say_branch(proposal, code, frame);
    say(proposal, "That branch is a call through a pointer, to a different function from one time "
                  "to the next.");
    proposal->advice = INDIRECT_BRANCH_ADVICE;
}
