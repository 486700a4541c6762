// Chooses a loop's hints. Each needs evidence in the code and, where the model can tell, a gain.
#include "analyze/loops/commentary.h"
#include "base/text.h"
#include "x86/unoptimized.h"

#define WORTHWHILE_GAIN 1.15
#define PORTABILITY " The program then needs a processor like this one."
#define ROUNDING " The rounding changes."

struct hint_builder {
    struct commentary *commentary;
    const struct loop_study *study;
    const struct studied_loop *loop;
    const struct model_path *path;
};

static void add_hint(const struct hint_builder *hint_builder, const char *reason,
                     enum compiler_hint hint, const char *caveat)
{
    struct commentary *commentary = hint_builder->commentary;
    const char *remedy = compiler_hint(&commentary->compiler, hint);
    vec_push(&commentary->hints,
             arena_printf(&commentary->arena, "%s: %s.%s", reason, remedy, caveat));
}

static bool gains(const struct hint_builder *hint_builder, enum what_if change)
{
    return studied_loop_gain(hint_builder->loop, change) >= WORTHWHILE_GAIN;
}

static bool has_flag(const struct hint_builder *hint_builder, const char *pattern)
{
    return compiler_has_flag(&hint_builder->commentary->compiler, pattern);
}

// What the instructions show.
struct insn_facts {
    unsigned widest_vector; // 0 if none
    bool has_scalar_float_sum;
    bool has_fixed_float_divisor;
    bool widens;
    bool narrows;
};

static struct insn_facts find_insn_facts(const struct model_path *path)
{
    struct insn_facts insn_facts = { 0 };
    vec_foreach (insn, &path->insns) {
        const struct x86_traits *traits = &insn->traits;
        bool is_arithmetic = x86_is_arithmetic(traits->operation);
        if (traits->is_packed && (is_arithmetic || insn->walk == MODEL_WALK_UNIT))
            insn_facts.widest_vector = MAX(insn_facts.widest_vector, traits->vector_bytes);
        insn_facts.has_scalar_float_sum |= insn->role == MODEL_ROLE_REDUCTION && is_arithmetic &&
                                           traits->is_float && !traits->is_packed;
        insn_facts.has_fixed_float_divisor |= insn->has_fixed_divisor && traits->is_float;
        const char *name = ZydisMnemonicGetString(insn->mnemonic);
        insn_facts.widens |= text_ends_with(name, "s2sd") || text_ends_with(name, "ps2pd");
        insn_facts.narrows |= text_ends_with(name, "d2ss") || text_ends_with(name, "pd2ps");
    }
    return insn_facts;
}

// The compiler cannot tell that a store leaves another array's elements alone.
static bool may_alias(const struct model_path *path)
{
    size_t moving = 0;
    bool stores = false;
    vec_foreach (stream, &path->streams) {
        moving += stream->walk != MODEL_WALK_FIXED;
        stores |= stream->walk != MODEL_WALK_FIXED && stream->stores;
    }
    return stores && moving > 1;
}

// gcc's -O2 vectorises only where that costs nothing; clang's does not hold back.
static bool is_vectorizer_held_back(const struct hint_builder *hint_builder)
{
    const struct compiler *compiler = &hint_builder->commentary->compiler;
    char level = compiler_optimization(compiler);
    if (has_flag(hint_builder, "-fno-*vectorize"))
        return true;
    if (!level || level == '3' || level == 'f' || has_flag(hint_builder, "-ftree-*vectorize"))
        return false;
    return compiler->family == COMPILER_GCC || level != '2';
}

static void hint_at_scalar_code(const struct hint_builder *hint_builder)
{
    if (is_vectorizer_held_back(hint_builder))
        add_hint(hint_builder, "These flags hold the vectoriser back", HINT_VECTORIZE, "");
    else if (may_alias(hint_builder->path))
        add_hint(hint_builder, "If the arrays never overlap, say so", HINT_NO_ALIAS, "");
    if (!hint_builder->commentary->remarks.count &&
        !has_flag(hint_builder, "-fsave-optimization-record"))
        add_hint(hint_builder, "To learn why it is not vectorised", HINT_REMARKS, "");
}

static void hint_at_width(const struct hint_builder *hint_builder, unsigned width)
{
    unsigned full = hint_builder->study->vector_bytes;
    AUTO_FREE char *reason =
        xasprintf("It uses %u-bit vectors where the machine has %u", 8 * width, 8 * full);
    if (width < full)
        add_hint(hint_builder, reason, full == 64 ? HINT_WIDE_VECTORS : HINT_NATIVE, PORTABILITY);
}

static void hint_at_vectors(const struct hint_builder *hint_builder,
                            const struct insn_facts *insn_facts)
{
    if (insn_facts->has_scalar_float_sum &&
        (gains(hint_builder, WHAT_IF_NO_CHAIN) || gains(hint_builder, WHAT_IF_VECTORIZED)))
        add_hint(hint_builder, "The compiler may not reorder its sum", HINT_REORDER, ROUNDING);
    if (!gains(hint_builder, WHAT_IF_VECTORIZED))
        return;
    if (insn_facts->widest_vector)
        hint_at_width(hint_builder, insn_facts->widest_vector);
    else
        hint_at_scalar_code(hint_builder);
}

static bool calls_sqrt(const struct studied_loop *loop)
{
    // The call may lie off the loop's paths, as it is made only for a negative argument.
    vec_foreach (insn, &loop->code->cfg->insns) {
        const char *callee =
            x86_flow_is_call(insn->flow) ? stored_code_callee(loop->code, insn->address) : NULL;
        if (callee && text_starts_with(callee, "sqrt"))
            return true;
    }
    return false;
}

static void hint_at_arithmetic(const struct hint_builder *hint_builder,
                               const struct insn_facts *insn_facts)
{
    const struct model_mix *mix = &hint_builder->path->mix;
    if (insn_facts->has_fixed_float_divisor && gains(hint_builder, WHAT_IF_NO_DIVIDER))
        add_hint(hint_builder, "It divides by a value that does not change", HINT_RECIPROCAL,
                 ROUNDING);
    if (gains(hint_builder, WHAT_IF_FMA))
        add_hint(hint_builder, "Its multiplies and adds are not fused", HINT_FMA,
                 ROUNDING PORTABILITY);
    if (mix->roots && !insn_facts->widest_vector && calls_sqrt(hint_builder->loop))
        add_hint(hint_builder, "Its square root keeps a call for errno, which bars vectors",
                 HINT_NO_ERRNO, "");
    if (mix->x87)
        add_hint(hint_builder, "It uses the x87 unit, which has no vectors", HINT_NO_X87,
                 " Precision falls.");
    if (insn_facts->widens && insn_facts->narrows)
        add_hint(hint_builder, "It converts single precision to double and back",
                 HINT_ONE_PRECISION, ROUNDING);
}

void commentary_add_hints(struct commentary *commentary, const struct loop_study *study,
                          const struct studied_loop *loop)
{
    struct hint_builder hint_builder = { commentary, study, loop, model_main_path(loop->model) };
    char level = compiler_optimization(&commentary->compiler);
    if (level == '0' || (!level && x86_looks_unoptimized(loop->code->cfg))) {
        add_hint(&hint_builder, "It was built without optimisation", HINT_OPTIMIZE, "");
        return;
    }
    if (loop->part != PART_ONLY && loop->part != PART_MAIN) {
        const struct studied_loop *main = &study->loops.items[loop->main];
        if (loop->time > main->time && loop->elements < main->elements &&
            may_alias(hint_builder.path))
            add_hint(&hint_builder,
                     "It runs more than the wider main loop does. Unless the trips are short, a "
                     "check for overlap chose it; if that is needless",
                     HINT_NO_ALIAS, "");
        return;
    }
    struct insn_facts insn_facts = find_insn_facts(hint_builder.path);
    hint_at_vectors(&hint_builder, &insn_facts);
    hint_at_arithmetic(&hint_builder, &insn_facts);
    if (gains(&hint_builder, WHAT_IF_UNROLLED))
        add_hint(&hint_builder, "Loop control takes much of its time", HINT_UNROLL, "");
}
