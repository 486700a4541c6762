// `dependency`: each iteration waits for a result of the one before, and need not.
#include <math.h>

#include "analyze/advice/forecast.h"
#include "analyze/advice/vectorizing.h"

#define ACCUMULATORS 4

// The processor overlaps shorter instances by itself.
#define LEAST_TRIPS_TO_INTERLEAVE 64

// Two times differ by more than their noise if one is this many times the other.
#define NOTABLY_LESS 1.25

struct chain_kind {
    bool is_reduction;
    bool is_float;
    bool is_false;
    bool is_through_memory;
    bool moves_through_memory; // by a different element each time, so it is a true recurrence
};

struct remedy {
    struct model_outcome outcome;
    const char *cause;
    const char *change;
    const char *advice;
};

static struct chain_kind classify(const struct modelled_loop *loop)
{
    struct chain_kind kind = { .is_reduction = true };
    vec_foreach (link, &loop->estimate.chain) {
        const struct model_insn *insn = &loop->path->insns.items[link->insn];
        kind.is_reduction &= insn->role == MODEL_ROLE_REDUCTION;
        kind.is_float |= insn->traits.is_float;
        kind.is_false |= link->is_false;
        kind.is_through_memory |= link->is_through_memory;
        kind.moves_through_memory |= link->is_through_memory && insn->walk > MODEL_WALK_FIXED;
    }
    return kind;
}

static struct model_outcome split_chain(const struct modelled_loop *loop,
                                        const struct evidence *evidence)
{
    struct model_outcome outcome =
        modelled_loop_try(loop, evidence, MODEL_NO_CHAIN | MODEL_UNROLLED);
    double each_chain = loop->estimate.bounds[MODEL_DEPENDENCY] / ACCUMULATORS;
    if (each_chain > outcome.cycles)
        outcome = (struct model_outcome){ .cycles = each_chain, .bound = MODEL_DEPENDENCY };
    return outcome;
}

static x86_reg_set carried_registers(const struct modelled_loop *loop)
{
    x86_reg_set carried = 0;
    vec_foreach (insn, &loop->path->insns) {
        model_foreach_input (input, insn) {
            const struct model_insn *producer = &loop->path->insns.items[input->producer];
            struct x86_insn decoded;
            if (input->distance && !input->is_false && producer->role != MODEL_ROLE_CONTROL &&
                x86_cfg_decode(loop->hot->code->cfg, producer->index, &decoded))
                carried |= x86_written_registers(&decoded);
        }
    }
    return carried;
}

// An instance that goes over the same data as the last is a repetition, and may need its results.
static bool moves_on_to_other_data(const struct modelled_loop *loop, bool has_new_arguments)
{
    bool moves_on = has_new_arguments;
    vec_foreach (group, &loop->measured.groups) {
        bool moves = (*group)->stride != RUN_UNKNOWN && (*group)->outer_step &&
                     (*group)->outer_step != RUN_UNKNOWN;
        if ((*group)->stores && !moves)
            return false;
        moves_on |= moves;
    }
    return moves_on && loop->measured.experiment->trips >= LEAST_TRIPS_TO_INTERLEAVE;
}

static bool has_independent_instances(const struct modelled_loop *loop)
{
    const struct x86_loops *loops = loop->hot->code->loops;
    uint32_t parent = loops->loops.items[loop->hot->index].parent;
    if (parent == X86_NONE || loop->path->mix.data_branches || !loop->measured.experiment)
        return false;
    AUTO_PTR(x86_dataflow_destroy) struct x86_dataflow *outer = x86_dataflow_create(loops, parent);
    return moves_on_to_other_data(loop, x86_takes_next_element(outer, loop->hot->index)) &&
           x86_starts_afresh(outer, loop->hot->index, carried_registers(loop));
}

// A true recurrence cannot be cut, but several can run at once.
static struct remedy interleave(const struct modelled_loop *loop, const struct evidence *evidence)
{
    if (!has_independent_instances(loop))
        return (struct remedy){ .outcome.cycles = NAN };
    return (struct remedy){
        split_chain(loop, evidence),
        "for a result of the one before",
        "with four passes interleaved",
        "Each pass of the outer loop starts that chain afresh, so run four passes side by side in "
        "this loop, each with variables of its own. No pass may read what another writes.",
    };
}

static struct remedy find_remedy(const struct modelled_loop *loop, const struct evidence *evidence,
                                 struct arena *arena)
{
    struct chain_kind kind = classify(loop);
    if (kind.is_false) {
        return (struct remedy){
            modelled_loop_try(loop, evidence, MODEL_NO_CHAIN),
            "for a register whose value it does not even need",
            "without that wait",
            arena_printf(arena, "Compilers clear such a register if they know the processor: %s.",
                         compiler_hint(&loop->compiler, HINT_NATIVE)),
        };
    }
    if (kind.is_through_memory) {
        return (struct remedy){
            modelled_loop_try(loop, evidence, MODEL_NO_FORWARDING),
            "for a value that it stores and loads again",
            "with that value in a register",
            kind.moves_through_memory
                ? "Keep the last result in a local variable, and use that instead of reading it "
                  "back."
                : arena_printf(
                      arena,
                      "Keep the value in a local variable, and store it from there. Or, if the "
                      "arrays never overlap, %s.",
                      compiler_hint(&loop->compiler, HINT_NO_ALIAS)),
        };
    }
    if (!kind.is_reduction)
        return interleave(loop, evidence);
    return (struct remedy){
        split_chain(loop, evidence),
        "for the running result of the one before",
        "with four times as many accumulators",
        arena_printf(arena,
                     "Unroll the loop four times, give each copy accumulators of its own, and "
                     "combine them after it.%s",
                     kind.is_float ? " The result's rounding changes." : ""),
    };
}

static void explain_chain(const struct modelled_loop *loop, const char *cause,
                          struct advice *advice, struct finding *finding)
{
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    const struct model_chain *chain = &loop->estimate.chain;
    for (size_t i = 0; i < MIN(chain->count, 6); i++) {
        const struct model_insn *insn = &loop->path->insns.items[chain->items[i].insn];
        strbuf_join(&names, ", ", ZydisMnemonicGetString(insn->mnemonic));
    }
    advice_explain(advice, finding, "Each iteration waits %s, through %s%s.", cause,
                   strbuf_text(&names), chain->count > 6 ? " and more" : "");
}

static bool packs_accumulators(const struct modelled_loop *loop)
{
    return !loop->path->mix.all.packed && modelled_loop_suits_vectors(loop) &&
           compiler_vectorizes(&loop->compiler);
}

// The variant keeps all the loop's control, most of which an unrolled loop is spared. The model
// says how far that can go.
static struct forecast measure_remedy(const struct modelled_loop *loop, double modelled_gain)
{
    struct forecast forecast =
        forecast_of_variant(measured_variant(&loop->measured, WITH(NO_RECUR)));
    struct chain_kind kind = classify(loop);
    // It cuts the whole chain, of which a local variable or interleaving spares only a part.
    bool leaves_part = kind.is_through_memory || !(kind.is_reduction || kind.is_false);
    if (leaves_part && forecast.ratio < 1 / modelled_gain)
        return forecast_of_variant(NULL);
    if (!forecast.basis || !kind.is_reduction)
        return forecast;
    double control = fmax(measured_ratio(&loop->measured, WITH(CTRL)), 0);
    double unrolled = forecast.ratio - control * (ACCUMULATORS - 1) / ACCUMULATORS;
    forecast.ratio = fmin(fmax(unrolled, 1 / modelled_gain), forecast.ratio);
    // The compiler then keeps pairs of accumulators in vectors, at the least.
    if (packs_accumulators(loop))
        forecast.ratio = fmin(forecast.ratio, fmax(forecast.ratio / 2, 1.0 / ACCUMULATORS));
    forecast.best = fmin(forecast.best, forecast.ratio);
    if (forecast.ratio * NOTABLY_LESS < measured_ratio(&loop->measured, WITH(NO_RECUR)))
        forecast.basis = BASIS_MODELLED;
    return forecast;
}

static bool examine(const struct modelled_loop *loop, struct evidence *evidence,
                    struct advice *advice)
{
    if (!loop->is_trusted || loop->estimate.bound != MODEL_DEPENDENCY)
        return false;
    // The chains of short instances overlap, and then the loop beats its own.
    if (loop->cycles * NOTABLY_LESS < loop->estimate.cycles &&
        loop->measured.experiment->trips < LEAST_TRIPS_TO_INTERLEAVE)
        return false;
    struct remedy remedy = find_remedy(loop, evidence, &advice->arena);
    double gain = modelled_loop_gain(loop, remedy.outcome);
    struct forecast forecast = measure_remedy(loop, gain);
    if (!(gain >= LEAST_LOOP_GAIN) || (forecast.basis && !forecast_is_worth_it(forecast)))
        return false;

    struct finding *finding = modelled_loop_advise(loop, evidence, "dependency", forecast, advice);
    explain_chain(loop, remedy.cause, advice, finding);
    if (forecast.basis)
        modelled_loop_quote(loop, measured_variant(&loop->measured, WITH(NO_RECUR)), advice,
                            finding);
    else
        modelled_loop_promise(loop, evidence, remedy.outcome, remedy.change, advice, finding);
    if (forecast.basis && classify(loop).is_reduction)
        advice_explain(advice, finding, "Unrolled too, it would take %.1f (modelled from that).",
                       loop->cycles * forecast.ratio);
    finding->advice = remedy.advice;
    struct model_outcome vectors = modelled_loop_vectorize(loop, evidence);
    if (modelled_loop_gain(loop, vectors) >= LEAST_LOOP_GAIN * gain) {
        advice_explain(advice, finding, "Vectorised instead, it would take %.2f (modelled).",
                       fmax(vectors.cycles, loop->memory_cycles));
    }
    return true;
}

void advise_dependency(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}
