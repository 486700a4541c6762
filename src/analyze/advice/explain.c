// Hot code that no remedy applies to still has a diagnosis. That is then the finding, with its
// bound; or the code is at the machine's limit; or it is unexplained, and for a reason.
#include "analyze/advice/remedies.h"
#include "analyze/overview.h"
#include "base/text.h"

// Code that runs this many instructions a cycle is not held up by its chains.
#define FULL_IPC 3.0
#define BUSY_IPC 2.0

// A loop within this factor of the model's cycles is as the model says.
#define AS_MODELLED 2.0

static const char *words_of_code(const struct hot_code *code)
{
    const char *function = place_function_name(code->facts->run, &code->place);
    return code->path && code->place.line
               ? words(code->facts, "The loop on line %u of %s", code->place.line, function)
               : code->facts->run->functions.items[code->function].name;
}

static void note_limit(const struct hot_code *code, const char *limit, const char *hope)
{
    strset_printf(
        code->facts->notes,
        "%s has %.0f%% of the time, and is at this machine's limit: %s. Only %s would make "
        "it faster.",
        words_of_code(code), 100 * code->time / code->facts->evidence->time, limit, hope);
}

static void explain_streaming(const struct hot_code *code, const struct run_access_group *group,
                              struct proposals *proposals)
{
    double at_roof = code->memory_cycles / code->cycles;
    bool is_l2 =
        traffic_cycles(code, traffic_bytes(code, code->level), code->level) < code->memory_cycles;
    unsigned level = is_l2 ? 2 : code->level;
    double rate = traffic_bytes(code, level) / code->measured.experiment->ns;
    struct proposal *proposal =
        propose(proposals, code, "bandwidth", ODDS_OPEN,
                forecast_at_best(fmax(at_roof, 1 - code->diagnosis.parts[WHY_MEMORY])));
    if (!proposal) {
        note_limit(
            code,
            words(code->facts, "it takes in %.1f GB/s from %s (measured)", rate, level_name(level)),
            "moving fewer bytes");
        return;
    }
    say(proposal,
        "The loop reads %s in order, and waits for it: it takes in %.1f GB/s from %s (measured).",
        words_of_data(code, group->address, "its data"), rate, level_name(level));
    proposal->advice = "Move fewer bytes: use narrower types, or join this loop with the one that "
                       "makes or uses its data.";
}

static void explain_memory(const struct hot_code *code, struct proposals *proposals, double ratio)
{
    const struct run_access_group *group = code->path ? streamed_group(code) : NULL;
    if (group && !(code->trips * (double)llabs(group->stride) <= 2 * LINE_BYTES)) {
        explain_streaming(code, group, proposals);
        return;
    }
    struct proposal *proposal =
        propose(proposals, code, "latency", ODDS_OPEN, forecast_at_best(ratio));
    say_access(proposal, code, code->diagnosis.access.frame);
    if (!code->loop && code->diagnosis.access.share > 0.5) {
        advise_prefetch(proposal, code);
        return;
    }
    proposal->advice =
        walks_list(code)
            ? "Keep the nodes in an array, in the order in which they are visited. If the walk "
              "only "
              "looks for one node, keep a pointer to that, or an index."
            : "Make the data smaller, so that more of it stays in a cache; or order the work so "
              "that "
              "neighbouring data are used together; or prefetch, where an address is known early.";
}

static void explain_branches(const struct hot_code *code, struct proposals *proposals, double ratio)
{
    const struct run *run = code->facts->run;
    uint32_t frame = code->diagnosis.branch.frame;
    uint32_t index = code->stored
                         ? x86_cfg_insn_at(code->stored->cfg, run->frames.items[frame].address)
                         : X86_NONE;
    enum x86_flow flow =
        index == X86_NONE ? X86_FLOW_BRANCH : code->stored->cfg->insns.items[index].flow;
    struct proposal *proposal =
        propose(proposals, code, "branch", ODDS_OPEN, forecast_at_best(ratio));
    say_branch(proposal, code, frame);
    if (frame && code->diagnosis.branch.share < (1 - ratio) / 2)
        say(proposal, "That one costs %.0f%% of this code's time; payoff why lists the others.",
            100 * code->diagnosis.branch.share);
    if (flow == X86_FLOW_INDIRECT_JUMP || flow == X86_FLOW_INDIRECT_CALL)
        proposal->advice = INDIRECT_BRANCH_ADVICE;
    else if (branch_leaves_loop(code, frame))
        proposal->advice = "That branch ends a loop, after a different number of steps each time. "
                           "Take a fixed number of steps, as a comparison of whole words or a "
                           "sorting network does; or make the passes more alike.";
    else
        proposal->advice = BRANCH_FREE_ADVICE;
}

static void explain_fetch(const struct hot_code *code, struct proposals *proposals, double ratio)
{
    struct proposal *proposal =
        propose(proposals, code, "front-end", ODDS_OPEN, forecast_at_best(ratio));
    say(proposal, "The program runs more code than the processor can keep at hand.");
    proposal->advice = "Make a profile-guided build, which lays the hot code side by side: payoff "
                       "try --build does that. Or inline and unroll less.";
}

// Units of which a core has one or two, and whose work can often be done otherwise.
static const char *advise_on_unit(const struct hot_code *code)
{
    if (!code->path || code->estimate.bound != MODEL_PORTS)
        return NULL;
    if (code->estimate.busiest == UNIT_CONVERT)
        return "Convert less: keep the data and the constants in one type.";
    return code->estimate.busiest == UNIT_INTEGER_MULTIPLY
               ? "Multiply less: share products between terms, as Horner's rule does, or step a "
                 "value by adding."
               : NULL;
}

// What would be left if the core's own chief limit were lifted; 1 if nothing could lift it.
static double ratio_without_core_limit(const struct hot_code *code, const struct why_code *function)
{
    const struct model_estimate *estimate = &code->estimate;
    double next = estimate->cycles;
    if (is_bound_by_chain(code)) {
        // The variant keeps all the loop's control, which a real fix may be spared.
        double cut = forecast_of_variant(measured_variant(&code->measured, WITH(NO_RECUR))).ratio;
        double modelled = forecast_of_changes(code, MODEL_NO_CHAIN | MODEL_UNROLLED, 1).ratio;
        return cut * LEAST_GAIN > 1 ? cut : fmin(fmin(cut, modelled), 1);
    }
    if (advise_on_unit(code)) {
        next = model_next_bound(estimate, NULL);
        for (enum cost_unit unit = 0; unit < UNIT_COUNT; unit++)
            next = unit == estimate->busiest ? next : fmax(next, estimate->pressure[unit]);
    } else if (function && text_equal(function->core_limit, RUN_CORE_DEPENDENCY) &&
               !(code->path && code->cycles <= AS_MODELLED * estimate->cycles)) {
        return forecast_of_core(code, fmin(function->core_ipc / FULL_IPC, 1), 1).ratio;
    }
    return fmin(forecast_of_rewriting(code, (struct rewriting){ .outcome.cycles = next }).ratio, 1);
}

static void explain_core(const struct hot_code *code, struct proposals *proposals, double ratio)
{
    const char *advice = advise_on_unit(code);
    struct proposal *proposal = propose(proposals, code, advice ? "ports" : "dependency", ODDS_OPEN,
                                        forecast_at_best(ratio));
    if (advice)
        say(proposal, "The processor's %s unit is busy all the time (modelled).",
            cost_unit_name(code->estimate.busiest));
    else if (is_bound_by_chain(code))
        say(proposal, "%s", words_of_chain(code));
    else
        say(proposal,
            "Its instructions wait for each other's results, so that only %.1f run in a cycle "
            "(measured).",
            why_of_function(&code->facts->why, code->function)->core_ipc);
    proposal->advice = advice
                           ?: "Shorten the chain, by working out several steps at once from the "
                              "same starting value; or work on several independent items side "
                              "by side.";
}

static void give_up(const struct hot_code *code, const struct why_code *function,
                    struct proposals *proposals)
{
    const struct facts *facts = code->facts;
    struct proposal *proposal = propose(proposals, code, "unexplained", 0, forecast_at_best(0));
    proposal->forecast = (struct forecast){ BASIS_NONE, 1, 1, 1 };
    if (!run_is_main_job(facts->run)) {
        say(proposal,
            "This run only sampled the program, which shows where the time goes but not why.");
        proposal->advice = "Run it as payoff PROGRAM, which measures the causes.";
        return;
    }
    if (function && function->problem)
        say(proposal, "Why it is slow could not be measured, because %s.", function->problem);
    else
        say(proposal, "None of the limits that payoff measures accounts for much of its time.");
    proposal->advice =
        words(facts, "payoff annotate --function '%s' shows which lines have the time.",
              facts->run->functions.items[code->function].name);
}

static void explain_nothing_lost(const struct hot_code *code, const struct why_code *function,
                                 struct proposals *proposals)
{
    if (function && function->split.basis == BASIS_MEASURED && function->ipc >= BUSY_IPC)
        note_limit(code,
                   words(code->facts,
                         "it runs %.1f instructions a cycle and seldom waits (measured)",
                         function->ipc),
                   "doing less work");
    else if (code->path && measured_cycles(&code->measured) <= AS_MODELLED * code->estimate.cycles)
        note_limit(code,
                   words(code->facts,
                         "an iteration takes %.1f cycles (measured), and its instructions need "
                         "%.1f (modelled)",
                         code->cycles, code->estimate.cycles),
                   "doing less work");
    else
        give_up(code, function, proposals);
}

void explain(const struct hot_code *code, struct proposals *proposals)
{
    static void (*const explainers[])(const struct hot_code *, struct proposals *, double) = {
        [WHY_MEMORY] = explain_memory,
        [WHY_BRANCHES] = explain_branches,
        [WHY_FETCH] = explain_fetch,
        [WHY_CORE] = explain_core,
    };
    const struct why_code *function = why_of_function(&code->facts->why, code->function);
    enum why_part chief = WHY_CORE;
    double ratio = ratio_without_core_limit(code, function);
    for (enum why_part part = 0; part < WHY_CORE; part++) {
        if (1 - code->diagnosis.parts[part] < ratio) {
            ratio = 1 - code->diagnosis.parts[part];
            chief = part;
        }
    }
    if (forecast_is_worth_it(forecast_at_best(ratio)))
        explainers[chief](code, proposals, ratio);
    else
        explain_nothing_lost(code, function, proposals);
}
