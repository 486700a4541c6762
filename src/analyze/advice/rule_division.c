// `division`: the divider limits a loop, or much of its time is charged to divisions and roots.
#include <math.h>

#include "analyze/advice/forecast.h"
#include "analyze/advice/vectorizing.h"
#include "base/text.h"

#define LEAST_PART_OF_LOOP 0.3
#define MULTIPLYING_COST 1.1

struct divisions {
    unsigned count;
    unsigned roots;
    unsigned invariant; // with the same divisor in every iteration
    bool are_integer;
    bool are_wide;    // integers of 64 bits
    bool are_chained; // each waits for the one before
    double time;
};

static struct divisions find_divisions(const struct hot_loop *loop)
{
    struct divisions found = { 0 };
    vec_foreach (hot, &loop->insns) {
        if (hot->traits.operation == X86_OP_SQRT) {
            found.roots++;
        } else if (hot->traits.operation == X86_OP_DIVIDE) {
            found.count++;
            found.are_integer |= !hot->traits.is_float;
            found.are_wide |= !hot->traits.is_float && hot->traits.element_bytes == 8;
            found.invariant +=
                loop->flow && x86_is_invariant(loop->flow, hot->index, x86_divisor(&hot->insn));
        } else {
            continue;
        }
        found.time += hot->time;
    }
    return found;
}

static const char *advice_for(const struct divisions *divisions)
{
    if (divisions->are_integer && divisions->invariant) {
        return "Make the divisor a constant or a power of two, or work out a multiplier and a "
               "shift for it before the loop. A remainder that only wraps an index can be a "
               "comparison.";
    }
    if (divisions->are_wide)
        return "Divide less often, or use 32-bit operands where the values fit.";
    if (divisions->are_integer)
        return "Divide less often: shifts, subtractions or a table may do the same.";
    if (divisions->invariant) {
        return "Take the reciprocal before the loop and multiply by it. The last bit of a result "
               "may change.";
    }
    if (divisions->are_chained)
        return "Each division waits for the one before. Keep the quotients if they recur, or work "
               "on several independent problems in one loop.";
    return "Divide once by a shared divisor and multiply by the result, or let the loop be "
           "vectorised (-O3 -march=native -ffast-math). Either changes floating-point results.";
}

static void explain(const struct hot_loop *loop, const struct divisions *divisions,
                    struct advice *advice, struct finding *finding)
{
    AUTO(strbuf_deinit) struct strbuf what = { 0 };
    if (divisions->count)
        strbuf_printf(&what, "%u division%s", divisions->count, text_plural(divisions->count));
    if (divisions->roots) {
        strbuf_printf(&what, "%s%u square root%s", what.count ? " and " : "", divisions->roots,
                      text_plural(divisions->roots));
    }
    if (divisions->time < LEAST_PART_OF_LOOP * loop->hot_spot.time)
        advice_explain(advice, finding, "The loop waits for %s.", strbuf_text(&what));
    else
        advice_explain(advice, finding, "%.0f%% of the %s's time is spent waiting for %s.",
                       100 * divisions->time / loop->hot_spot.time, loop->id ? "loop" : "function",
                       strbuf_text(&what));
    if (divisions->invariant) {
        advice_explain(advice, finding, "In %u of them, the divisor never changes in the loop.",
                       divisions->invariant);
    }
}

// As it does when each index is the remainder of the one before.
static bool waits_for_quotient(const struct modelled_loop *loop)
{
    double latency = 0;
    vec_foreach (link, &loop->estimate.chain) {
        if (loop->path->insns.items[link->insn].traits.operation == X86_OP_DIVIDE)
            latency += link->latency / loop->estimate.chain_iterations;
    }
    return latency >= LEAST_PART_OF_LOOP * loop->estimate.cycles;
}

static bool is_hot_spot(const struct modelled_loop *loop, const struct evidence *evidence,
                        const struct divisions *divisions)
{
    if (loop->waits_for_memory)
        return false;
    return (loop->is_trusted &&
            (loop->estimate.bound == MODEL_DIVIDER || waits_for_quotient(loop))) ||
           (divisions->time >= LEAST_PART_OF_LOOP * loop->hot->hot_spot.time &&
            divisions->time >= LEAST_SHARE * evidence->time);
}

// The one instruction of this iteration whose result a copy or a shuffle passes on, or NULL.
static const struct model_insn *copied_by(const struct model_path *path,
                                          const struct model_insn *insn)
{
    bool is_shuffle = insn->traits.operation == X86_OP_SHUFFLE;
    if (insn->walk || (!is_shuffle && insn->traits.operation != X86_OP_MOVE))
        return NULL;
    const struct model_insn *source = NULL;
    model_foreach_input (input, insn) {
        const struct model_insn *producer = &path->insns.items[input->producer];
        if (input->is_false)
            continue;
        if (input->distance || (source && source != producer))
            return NULL;
        source = producer;
    }
    source = source ? copied_by(path, source) ?: source : NULL;
    // Of a vector, a shuffle may pick any lane.
    return source && is_shuffle && source->traits.is_packed ? NULL : source;
}

// The instruction that works out an operand of `insn` in this iteration, or NULL.
static const struct model_insn *origin_of(const struct model_path *path,
                                          const struct model_insn *insn, size_t operand)
{
    model_foreach_input (input, insn) {
        const struct model_insn *producer = &path->insns.items[input->producer];
        if (input->operand == operand && input->kind == MODEL_INPUT_REGISTER && !input->distance)
            return copied_by(path, producer) ?: producer;
    }
    return NULL;
}

// Of the main path's floating-point divisions, the share that would remain if each divisor's
// reciprocal were taken once.
static double unshared_part(const struct modelled_loop *loop)
{
    AUTO(id_map_deinit) struct id_map divisors = { 0 };
    unsigned count = 0;
    vec_foreach (insn, &loop->path->insns) {
        struct x86_insn decoded;
        enum x86_operation operation = insn->traits.operation;
        if ((operation != X86_OP_DIVIDE && operation != X86_OP_SQRT) ||
            !x86_cfg_decode(loop->hot->code->cfg, insn->index, &decoded))
            continue;
        const struct model_insn *origin = NULL;
        if (operation == X86_OP_DIVIDE && insn->traits.is_float)
            origin =
                origin_of(loop->path, insn, (size_t)(x86_divisor(&decoded) - decoded.operands));
        // A root is not the divisor that it gives, though the same instruction stands for both.
        id_map_get(&divisors, origin ? origin->address : ~insn->address, NULL);
        count++;
    }
    return (double)divisors.count / count;
}

static bool advise_shared_divisor(const struct modelled_loop *loop, const struct evidence *evidence,
                                  const struct divisions *divisions,
                                  const struct run_variant *variant, struct advice *advice)
{
    double remaining = loop->path ? unshared_part(loop) : NAN;
    if (!(remaining <= 0.5) || loop->estimate.bound != MODEL_DIVIDER)
        return false;
    // Multiplications take the divisions' place, which the variant leaves empty.
    double overlapped = fmax(variant->ratio, remaining);
    struct forecast forecast = { BASIS_MODELLED, MULTIPLYING_COST * overlapped, overlapped,
                                 fmin(variant->ratio + remaining, 1) };
    if (!forecast_is_worth_it(forecast))
        return false;
    struct finding *finding = modelled_loop_advise(loop, evidence, "division", forecast, advice);
    explain(loop->hot, divisions, advice, finding);
    advice_explain(advice, finding, "Several of them share a divisor, so %.0f%% could go.",
                   100 * (1 - remaining));
    modelled_loop_quote(loop, variant, advice, finding);
    finding->advice = "Take the reciprocal of the shared divisor once, and multiply by it. The "
                      "last bit of a result may change.";
    return true;
}

// The variant removes every division, which a fix can do only if no divisor changes.
static bool advise_from_variant(const struct modelled_loop *loop, const struct evidence *evidence,
                                const struct divisions *divisions,
                                const struct run_variant *variant, struct advice *advice)
{
    struct forecast forecast = forecast_of_variant(variant);
    bool is_whole_fix = divisions->invariant == divisions->count + divisions->roots;
    if (!is_whole_fix && advise_shared_divisor(loop, evidence, divisions, variant, advice))
        return true;
    if (!forecast_is_worth_it(forecast) ||
        (!is_whole_fix && !isnan(modelled_loop_vectorize(loop, evidence).cycles)))
        return false;
    if (!is_whole_fix)
        forecast = (struct forecast){ BASIS_BOUND, variant->ratio, variant->ratio, .worst = 1 };

    struct finding *finding = modelled_loop_advise(loop, evidence, "division", forecast, advice);
    explain(loop->hot, divisions, advice, finding);
    modelled_loop_quote(loop, variant, advice, finding);
    finding->advice = advice_for(divisions);
    return true;
}

// Reciprocals are a fix that can be modelled. Failing that, vectors are the next rule's to advise;
// and failing those, all that can be said is what the divisions cost.
static bool examine(struct evidence *evidence, const struct hot_loop *hot, void *advice)
{
    struct divisions divisions = find_divisions(hot);
    if (!divisions.count && !divisions.roots)
        return false;
    AUTO(modelled_loop_deinit) struct modelled_loop loop;
    modelled_loop_init(&loop, evidence, hot);
    divisions.are_chained = waits_for_quotient(&loop);
    const struct run_variant *variant = measured_variant(&loop.measured, WITH(NO_DIV));
    if (variant && !variant->is_partial)
        return advise_from_variant(&loop, evidence, &divisions, variant, advice);
    if (!is_hot_spot(&loop, evidence, &divisions))
        return false;
    struct model_outcome outcome = modelled_loop_try(&loop, evidence, MODEL_RECIPROCALS);
    bool is_bound = loop.is_trusted && !(modelled_loop_gain(&loop, outcome) >= LEAST_LOOP_GAIN);
    if (is_bound) {
        outcome = modelled_loop_try(&loop, evidence, MODEL_NO_DIVIDER);
        if (!isnan(modelled_loop_vectorize(&loop, evidence).cycles) ||
            modelled_loop_gain(&loop, outcome) < LEAST_LOOP_GAIN)
            return false;
        divisions.invariant = 0;
    }

    struct finding *finding = advice_add(advice, evidence, "division", &hot->hot_spot);
    explain(hot, &divisions, advice, finding);
    modelled_loop_promise(&loop, evidence, outcome,
                          is_bound ? "with no division at all"
                                   : "with multiplications in their place",
                          advice, finding);
    if (is_bound && finding->basis) {
        finding->basis = BASIS_BOUND;
        finding->least_speedup = 1;
        finding->most_speedup = finding->speedup;
    }
    finding->advice = advice_for(&divisions);
    return true;
}

void advise_division(struct evidence *evidence, struct advice *advice)
{
    hot_loops_visit(evidence, examine, advice);
}
