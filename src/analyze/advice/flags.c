#include "analyze/advice/flags.h"

#include "base/text.h"

static const struct spelling {
    enum build_flag flag;
    const char *gcc;
    const char *rustc;      // NULL if it has none
    const char *implied[3]; // by these recorded flags too
    const char *cost;
} spellings[] = {
    { FLAG_OPTIMIZE, "-O2", "--release (-C opt-level=3)",
      .cost = "Keep the debug information, and profile again: where the time goes will change." },
    { FLAG_VECTORIZE, "-O3", .rustc = NULL },
    { FLAG_NATIVE, "-march=native", "-C target-cpu=native",
      .cost = "The program then needs a processor like this one, and the last bit of a "
              "floating-point result may change." },
    { FLAG_WIDE, "-mprefer-vector-width=512", .rustc = "-C target-feature=-prefer-256-bit" },
    { FLAG_CONTRACT, "-ffp-contract=fast", .implied = { "-ffast-math", "-Ofast" } },
    { FLAG_NO_ERRNO, "-fno-math-errno", .implied = { "-ffast-math", "-Ofast" } },
    { FLAG_NO_TRAPS, "-fno-trapping-math", .implied = { "-ffast-math", "-Ofast" } },
    { FLAG_FAST_MATH, "-ffast-math", .implied = { "-Ofast" },
      .cost = "-ffast-math changes rounding, and takes it that no value is infinite or NaN." },
    { FLAG_SIMD_PRAGMA, "-fopenmp-simd", .implied = { "-fopenmp" } },
    { FLAG_LTO, "-flto", "-C lto=fat", .implied = { "-flto=*", "-fltrans" },
      .cost = "Link with those flags too." },
};

// Only a build for a recent processor has them.
static bool uses_avx(const struct stored_code *stored)
{
    for (size_t i = 0; stored && i < stored->cfg->insns.count; i++) {
        if (ZydisMnemonicGetString(stored->cfg->insns.items[i].mnemonic)[0] == 'v')
            return true;
    }
    return false;
}

// gcc records -march=native as the processor's name and its features, among them its caches.
static bool is_native(const struct compiler *compiler, const struct stored_code *stored)
{
    return compiler_has_flag(compiler, "--param*l1-cache-size=*") ||
           compiler_has_flag(compiler, "-march=native") || (!compiler->flags && uses_avx(stored));
}

static bool is_in_force(const struct spelling *spelling, const struct compiler *compiler,
                        const struct stored_code *stored)
{
    if (spelling->flag == FLAG_OPTIMIZE)
        return false;
    if (spelling->flag == FLAG_VECTORIZE)
        return compiler_vectorizes(compiler);
    if (spelling->flag == FLAG_NATIVE)
        return is_native(compiler, stored);
    if (compiler->is_fortran && spelling->flag == FLAG_NO_ERRNO)
        return true;
    bool is_implied = compiler_has_flag(compiler, spelling->gcc);
    array_foreach (other, spelling->implied)
        is_implied |= *other && compiler_has_flag(compiler, *other);
    return is_implied;
}

unsigned flags_lacking(const struct facts *facts, uint32_t function, unsigned wanted)
{
    struct compiler compiler = compiler_of_function(facts->run, function);
    unsigned lacking = 0;
    array_foreach (spelling, spellings) {
        if (wanted & spelling->flag && (compiler.family != COMPILER_RUSTC || spelling->rustc) &&
            !is_in_force(spelling, &compiler, evidence_code(facts->evidence, function)))
            lacking |= spelling->flag;
    }
    return lacking;
}

unsigned flags_named(const char *words)
{
    unsigned flags = 0;
    array_foreach (spelling, spellings)
        flags |= strstr(words, spelling->gcc) ? spelling->flag : 0;
    return flags;
}

const char *flags_advice(const struct facts *facts, uint32_t function, unsigned flags)
{
    struct compiler compiler = compiler_of_function(facts->run, function);
    AUTO(strbuf_deinit) struct strbuf words = { 0 };
    AUTO(strbuf_deinit) struct strbuf costs = { 0 };
    array_foreach (spelling, spellings) {
        if (!(flags & spelling->flag))
            continue;
        bool is_rust = compiler.family == COMPILER_RUSTC && spelling->rustc;
        strbuf_join(&words, " ", is_rust ? spelling->rustc : spelling->gcc);
        if (spelling->cost)
            strbuf_printf(&costs, " %s", spelling->cost);
    }
    if (flags & FLAG_VECTORIZE && compiler_has_flag(&compiler, "-fno-*vectorize"))
        strbuf_puts(&words, ", and without the flag that turns the vectoriser off");
    return words.count ? arena_printf(facts->arena, "Build with %s.%s", strbuf_text(&words),
                                      strbuf_text(&costs))
                       : "";
}
