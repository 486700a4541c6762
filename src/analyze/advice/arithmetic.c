// `division`, `denormals`, `ports` and `front-end`: a loop could do its arithmetic with cheaper
// instructions, or with fewer.
#include "analyze/advice/remedies.h"
#include "base/text.h"

#define MULTIPLYING_COST 1.1
#define UNROLL 4

struct divisions {
    unsigned count;
    unsigned roots;
    unsigned invariant; // with the same divisor in every iteration
    double time;
    const struct hot_insn *costliest; // an invariant one, if there is any
};

static struct divisions find_divisions(const struct hot_code *code)
{
    struct divisions found = { 0 };
    vec_foreach (hot, &code->insns) {
        if (hot->traits.operation != X86_OP_SQRT && hot->traits.operation != X86_OP_DIVIDE)
            continue;
        const ZydisDecodedOperand *divisor = x86_divisor(&hot->insn);
        bool is_invariant =
            divisor && code->flow && x86_is_invariant(code->flow, hot->index, divisor);
        if (!found.costliest || (is_invariant && !found.invariant) ||
            (is_invariant == (found.invariant > 0) && hot->time > found.costliest->time))
            found.costliest = hot;
        *(divisor ? &found.count : &found.roots) += 1;
        found.invariant += is_invariant;
        found.time += hot->time;
    }
    return found;
}

// The instruction of this iteration that works out an operand, past any copies of it; or NULL.
static const struct model_insn *origin_of(const struct model_path *path,
                                          const struct model_insn *insn, int operand)
{
    const struct model_insn *origin = NULL;
    model_foreach_input (input, insn) {
        if (!input->is_false && !input->distance && input->kind == MODEL_INPUT_REGISTER &&
            (operand < 0 || input->operand == operand))
            origin = &path->insns.items[input->producer];
    }
    if (!origin || origin->walk)
        return origin;
    const struct model_insn *source = origin_of(path, origin, -1);
    // Of a vector, a shuffle may pick any lane.
    bool is_copy =
        origin->traits.operation == X86_OP_MOVE ||
        (origin->traits.operation == X86_OP_SHUFFLE && source && !source->traits.is_packed);
    return is_copy && source ? source : origin;
}

// Of the main path's divisions and roots, the share that would remain if each floating-point
// divisor's reciprocal were taken once.
static double unshared_part(const struct hot_code *code)
{
    AUTO(id_map_deinit) struct id_map divisors = { 0 };
    unsigned count = 0;
    vec_foreach (insn, &code->path->insns) {
        const struct hot_insn *hot = hot_code_insn_at(code, insn->address);
        const ZydisDecodedOperand *divisor = hot ? x86_divisor(&hot->insn) : NULL;
        if (!divisor && insn->traits.operation != X86_OP_SQRT)
            continue;
        const struct model_insn *origin =
            divisor && insn->traits.is_float
                ? origin_of(code->path, insn, (int)(divisor - hot->insn.operands))
                : NULL;
        id_map_get(&divisors, origin ? origin->address : ~insn->address, NULL);
        count++;
    }
    return (double)divisors.count / count;
}

static struct proposal *propose_division(const struct hot_code *code, struct proposals *proposals,
                                         const struct divisions *divisions, double odds,
                                         struct forecast forecast)
{
    struct proposal *proposal = propose(proposals, code, "division", odds, forecast);
    if (!proposal)
        return NULL;
    const struct hot_insn *hot = divisions->costliest;
    say(proposal, "The %s on %s takes many times as long as a multiplication.",
        hot->traits.operation == X86_OP_SQRT ? "square root"
        : hot->traits.is_float               ? "division"
                                             : "integer division or remainder",
        words_quoting(code, hot_code_place_at(code, hot->insn.address)));
    const struct run_variant *variant = measured_variant(&code->measured, WITH(NO_DIV));
    if (variant)
        say_variant(proposal, code, variant);
    else if (code->time > 0)
        say(proposal, "%.0f%% of this code's time is spent in divisions and roots (measured).",
            100 * divisions->time / code->time);
    return proposal;
}

// The variant removes every division, which a fix can do only if no divisor changes.
static void invert_fixed_divisor(const struct hot_code *code, struct proposals *proposals,
                                 const struct divisions *divisions, struct forecast without_any)
{
    struct forecast forecast = forecast_of_changes(code, MODEL_RECIPROCALS, 1);
    if (divisions->invariant == divisions->count + divisions->roots &&
        (without_any.basis != BASIS_BOUND || !forecast.basis))
        forecast = without_any;
    bool is_float = divisions->costliest->traits.is_float;
    struct proposal *proposal =
        propose_division(code, proposals, divisions, is_float ? ODDS_SURE : ODDS_LIKELY, forecast);
    if (!proposal)
        return;
    say(proposal, "Its divisor is the same in every iteration.");
    proposal->advice = is_float ? "Work out the reciprocal of the divisor before the loop, and "
                                  "multiply by that. The last bit of a result may change."
                                : "Make the divisor a constant or a power of two, or work out a "
                                  "multiplier and a shift for it before the loop. A remainder that "
                                  "only wraps an index can be a comparison.";
}

// Multiplications take the place of the divisions that go.
static bool share_reciprocal(const struct hot_code *code, struct proposals *proposals,
                             const struct divisions *divisions, struct forecast without_any)
{
    double remaining =
        code->path && code->estimate.bound == MODEL_DIVIDER ? unshared_part(code) : 1;
    double overlapped = fmax(without_any.ratio, remaining);
    struct forecast forecast = { BASIS_MODELLED, MULTIPLYING_COST * overlapped, overlapped,
                                 without_any.ratio + remaining };
    struct proposal *proposal = propose_division(code, proposals, divisions, ODDS_SURE, forecast);
    if (!proposal)
        return false;
    say(proposal, "Several divisions share a divisor, so %.0f%% of them could go.",
        100 * (1 - remaining));
    proposal->advice = "Take the reciprocal of the shared divisor once, and multiply by it. The "
                       "last bit of a result may change.";
    return true;
}

void avoid_division(const struct hot_code *code, struct proposals *proposals)
{
    struct divisions divisions = find_divisions(code);
    if (!divisions.costliest)
        return;
    const struct run_variant *variant = measured_variant(&code->measured, WITH(NO_DIV));
    struct forecast without_any =
        forecast_of_variant(variant && !variant->is_partial ? variant : NULL);
    if (!without_any.basis) {
        double modelled = forecast_of_changes(code, MODEL_NO_DIVIDER, 1).ratio;
        double sampled = 1 - fmin(divisions.time / code->time, code->diagnosis.parts[WHY_CORE]);
        without_any = forecast_at_best(isnan(modelled) && code->time > 0 ? sampled : modelled);
    }
    if (divisions.invariant) {
        invert_fixed_divisor(code, proposals, &divisions, without_any);
        return;
    }
    if (share_reciprocal(code, proposals, &divisions, without_any))
        return;
    struct proposal *proposal = propose_division(code, proposals, &divisions, ODDS_OPEN,
                                                 forecast_at_best(without_any.ratio));
    if (proposal)
        proposal->advice =
            divisions.costliest->traits.is_float
                ? "Do it less often: keep results that recur, put terms over one divisor, or "
                  "compare squares in place of roots. The rounding may change."
                : "Do it less often: a mask for a power of two, a comparison and a subtraction, or "
                  "a table may do the same. Operands of 32 bits are quicker than those of 64.";
}

void flush_subnormals(const struct hot_code *code, struct proposals *proposals)
{
    const struct run_variant *variant = measured_variant(&code->measured, WITH(FTZ));
    struct proposal *proposal =
        propose(proposals, code, "denormals", ODDS_SURE, forecast_of_variant(variant));
    if (!proposal)
        return;
    say(proposal, "The loop works on numbers so near to zero that they are subnormal: below about "
                  "1e-38, or 1e-308 in double precision. This processor handles those slowly.");
    say_variant(proposal, code, variant);
    proposal->advice = words(code->facts,
                             "Have them count as 0, by calling %s in each thread; or keep the "
                             "values from fading so far.",
                             code->compiler.is_fortran ? "ieee_set_underflow_mode(gradual=.false.)"
                                                       : "_mm_setcsr(_mm_getcsr() | 0x8040)");
}

// The model has no such change, so the gain is bounded by those instructions' part of the loop.
void keep_one_precision(const struct hot_code *code, struct proposals *proposals)
{
    const struct hot_insn *widening = NULL, *narrowing = NULL, *x87 = NULL;
    double count = 0, time = 0;
    vec_foreach (hot, &code->insns) {
        const char *name = ZydisMnemonicGetString(hot->insn.info.mnemonic);
        widening = text_ends_with(name, "s2sd") || text_ends_with(name, "ps2pd") ? hot : widening;
        narrowing = text_ends_with(name, "d2ss") || text_ends_with(name, "pd2ps") ? hot : narrowing;
        x87 = hot->traits.is_x87 ? hot : x87;
        count += hot == widening || hot == narrowing || hot == x87;
        time += hot == widening || hot == narrowing || hot == x87 ? hot->time : 0;
    }
    if (!x87 && !(widening && narrowing))
        return;
    double part = code->time > 0 ? time / code->time : count / (double)code->insns.count;
    struct proposal *proposal =
        propose(proposals, code, "ports", ODDS_LIKELY,
                forecast_at_best(forecast_of_core(code, 1 - part, 1).ratio));
    if (!proposal)
        return;
    say(proposal, "On %s, it %s.",
        words_quoting(code, hot_code_place_at(code, (x87 ?: widening)->insn.address)),
        x87 ? "uses the old x87 unit, which is slow and has no vectors"
            : "converts single precision to double, and later back");
    if (x87)
        proposal->advice = "Use double precision in place of long double, if that is enough.";
    else
        proposal->advice = code->compiler.is_fortran
                               ? "Give constants and variables one kind; -Wconversion-extra finds "
                                 "the others. The rounding changes."
                               : "Write constants as 1.0f, and call sqrtf and its like; "
                                 "-Wdouble-promotion finds the places. The rounding changes.";
}

static const char *advise_unrolling(const struct compiler *compiler)
{
    if (compiler->family == COMPILER_RUSTC)
        return "Iterate over chunks_exact(4), so that the count is tested a quarter as often.";
    return compiler->is_fortran ? "Put `!GCC$ unroll 4` before the loop."
                                : "Put `#pragma GCC unroll 4` before the loop.";
}

// Unrolling saves no more than three quarters of what the loop's control was measured to take. The
// model does not know how fast stores to many different lines can retire.
static struct forecast forecast_unrolling(const struct hot_code *code)
{
    vec_foreach (stream, &code->path->streams) {
        if (stream->stores && stream->walk == MODEL_WALK_IRREGULAR)
            return NO_FORECAST;
    }
    struct forecast forecast = forecast_of_changes(code, MODEL_UNROLLED, UNROLL);
    double least = 1 - measured_ratio(&code->measured, WITH(CTRL)) * (UNROLL - 1) / UNROLL;
    forecast.ratio = least > forecast.ratio ? least : forecast.ratio;
    return code->path->mix.unroll >= UNROLL || code->path->mix.data_exits ? NO_FORECAST : forecast;
}

static struct proposal *propose_fewer(const struct hot_code *code, struct proposals *proposals,
                                      double odds, struct forecast forecast, const char *change)
{
    struct proposal *proposal =
        propose(proposals, code, model_bound_name(code->estimate.bound), odds, forecast);
    if (!proposal)
        return NULL;
    if (code->estimate.bound == MODEL_PORTS)
        say(proposal, "The processor's %s unit is busy all the time (modelled).",
            cost_unit_name(code->estimate.busiest));
    else
        say(proposal,
            "The loop runs as fast as the processor can take in its %zu instructions (modelled).",
            code->path->insns.count);
    say_cycles(proposal, code, change);
    return proposal;
}

void lighten_loop(const struct hot_code *code, struct proposals *proposals)
{
    if (!code->path || code->estimate.bound > MODEL_PORTS || takes_many_paths(code->model))
        return;
    bool is_rust = code->compiler.family == COMPILER_RUSTC;
    unsigned flags = flags_lacking(code->facts, code->function, FLAG_NATIVE)
                         ?: flags_lacking(code->facts, code->function, FLAG_CONTRACT);
    struct proposal *proposal =
        propose_fewer(code, proposals, ODDS_SURE,
                      flags || is_rust ? forecast_of_changes(code, MODEL_FMA, 1) : NO_FORECAST,
                      "with each multiply and add as one instruction");
    if (proposal) {
        proposal->flags = flags;
        proposal->advice = is_rust ? "Write each multiply and add as mul_add." : NULL;
    }
    proposal = propose_fewer(code, proposals, ODDS_LIKELY, forecast_unrolling(code),
                             "unrolled four times");
    if (proposal)
        proposal->advice = advise_unrolling(&code->compiler);
    proposal =
        propose_fewer(code, proposals, ODDS_OPEN, forecast_of_changes(code, MODEL_NO_SPILLS, 1),
                      "with all its values in registers");
    if (proposal)
        proposal->advice =
            "Split the loop, or unroll it less, so that it needs fewer values at once.";
}
