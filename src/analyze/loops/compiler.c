#include "analyze/loops/compiler.h"

#include <fnmatch.h>

#include "base/text.h"

struct phrasing {
    const char *general; // serves where the compiler has none of its own
    const char *gcc;
    const char *clang;
    const char *gfortran; // else gcc's
    const char *rustc;
};

static const struct phrasing hints[HINT_COUNT] = {
    [HINT_OPTIMIZE] = {
        .general = "build with -O2 or -O3",
        .rustc = "build with --release or -C opt-level=3",
    },
    [HINT_VECTORIZE] = {
        .general = "turn the vectoriser on, usually with -O3",
        .gcc = "build with -O3, or add -ftree-vectorize -fvect-cost-model=dynamic",
        .clang = "build with -O2 or -O3, or put #pragma clang loop vectorize(enable) before it",
        .rustc = "build with -C opt-level=3, and iterate over slices so that no bounds check is left",
    },
    [HINT_NATIVE] = {
        .general = "build for this processor, usually with -march=native",
        .gcc = "build with -march=native",
        .clang = "build with -march=native",
        .rustc = "build with -C target-cpu=native",
    },
    [HINT_WIDE_VECTORS] = {
        .general = "ask the compiler for 512-bit vectors",
        .gcc = "build with -march=native -mprefer-vector-width=512",
        .clang = "build with -march=native -mprefer-vector-width=512",
        .rustc = "build with -C target-cpu=native -C target-feature=-prefer-256-bit",
    },
    [HINT_REORDER] = {
        .general = "keep several partial sums, and add them after the loop",
        .gcc = "put #pragma omp simd reduction(+:sum) before it and build with -fopenmp-simd, or "
               "build with -fassociative-math -fno-signed-zeros -fno-trapping-math",
        .clang = "put #pragma clang loop vectorize(enable) before it, or build with "
                 "-fassociative-math -fno-signed-zeros",
        .gfortran = "put !$omp simd reduction(+:sum) before it and build with -fopenmp-simd, or "
                    "build with -fassociative-math -fno-signed-zeros -fno-trapping-math",
        .rustc = "add chunks_exact(8) into an array of eight sums, and add those after the loop",
    },
    [HINT_NO_ALIAS] = {
        .general = "declare the pointers restrict",
        .gcc = "declare the pointers __restrict, or put #pragma GCC ivdep before it",
        .clang = "declare the pointers __restrict, or put #pragma clang loop "
                 "vectorize(assume_safety) before it",
        .gfortran = "use dummy arrays in place of pointers, or put !GCC$ ivdep before it",
        .rustc = "pass the arrays as separate slices, and zip their iterators",
    },
    [HINT_RECIPROCAL] = {
        .general = "work out the reciprocal before the loop, and multiply by it",
        .gcc = "multiply by a reciprocal worked out before it, or build with -freciprocal-math",
        .clang = "multiply by a reciprocal worked out before it, or build with -freciprocal-math",
    },
    [HINT_FMA] = {
        .general = "let the compiler fuse multiplies and adds, for a processor that has FMA",
        .gcc = "build with -march=native -ffp-contract=fast",
        .clang = "build with -march=native -ffp-contract=fast",
        .rustc = "write mul_add, and build with -C target-cpu=native",
    },
    [HINT_UNROLL] = {
        .general = "unroll it four times",
        .gcc = "put #pragma GCC unroll 4 before it, or build with -funroll-loops",
        .clang = "put #pragma clang loop unroll_count(4) before it",
        .gfortran = "put !GCC$ unroll 4 before it, or build with -funroll-loops",
        .rustc = "iterate over chunks_exact(4)",
    },
    [HINT_NO_ERRNO] = {
        .general = "tell the compiler that errno is not read after sqrt",
        .gcc = "build with -fno-math-errno",
        .clang = "build with -fno-math-errno",
    },
    [HINT_NO_X87] = {
        .general = "use double in place of long double",
        .gcc = "use double in place of long double, and leave out any -mfpmath=387",
        .gfortran = "use real(8) in place of real(10), and leave out any -mfpmath=387",
    },
    [HINT_ONE_PRECISION] = {
        .general = "keep to one precision",
        .gcc = "write constants as 1.0f and call sqrtf and its like; -Wdouble-promotion finds them",
        .clang = "write constants as 1.0f and call sqrtf and its like; -Wdouble-promotion finds them",
        .gfortran = "give constants and variables one kind; -Wconversion-extra finds the others",
    },
    [HINT_REMARKS] = {
        .general = "ask the compiler for its optimisation report",
        .gcc = "build with -fsave-optimization-record and run payoff again, or with "
               "-fopt-info-vec-missed",
        .clang = "build with -fsave-optimization-record and run payoff again, or with "
                 "-Rpass-analysis=loop-vectorize",
        .rustc = "build with -C remark=loop-vectorize -g",
    },
};

const char *compiler_hint(const struct compiler *compiler, enum compiler_hint hint)
{
    const struct phrasing *words = &hints[hint];
    switch (compiler->family) {
    case COMPILER_GCC:
        return (compiler->is_fortran ? words->gfortran : NULL) ?: words->gcc ?: words->general;
    case COMPILER_CLANG:
        return (compiler->is_fortran ? NULL : words->clang) ?: words->general;
    case COMPILER_RUSTC:
        return words->rustc ?: words->general;
    default:
        return words->general;
    }
}

static enum compiler_family family_of(const char *name)
{
    if (strstr(name, "rustc"))
        return COMPILER_RUSTC;
    if (text_starts_with(name, "GNU ") && !text_starts_with(name, "GNU AS"))
        return COMPILER_GCC;
    if (strstr(name, "clang") || strstr(name, "flang") || strstr(name, "oneAPI"))
        return COMPILER_CLANG;
    return COMPILER_UNKNOWN;
}

struct compiler compiler_of(const char *producer)
{
    struct compiler compiler = { 0 };
    if (!producer)
        return compiler;
    // clang puts the path of its driver before the flags.
    const char *flags = strstr(producer, " -");
    const char *driver = strstr(producer, " /");
    const char *end = flags ?: producer + strlen(producer);
    if (driver && driver < end)
        end = driver;
    snprintf(compiler.name, sizeof compiler.name, "%.*s", (int)(end - producer), producer);
    compiler.flags = flags ? flags + 1 : NULL;
    compiler.family = family_of(compiler.name);
    compiler.is_fortran = strstr(compiler.name, "Fortran") || strstr(compiler.name, "flang");
    return compiler;
}

struct compiler compiler_of_function(const struct run *run, uint32_t function)
{
    return compiler_of(run->producers.items[run->functions.items[function].producer].text);
}

// Appends the flags, which live in the text that this gives. The caller frees it.
static char *split_flags(const struct compiler *compiler, struct string_vec *flags)
{
    char *text = xstrdup(compiler->flags ?: "");
    char *rest = NULL;
    for (char *flag = strtok_r(text, " ", &rest); flag; flag = strtok_r(NULL, " ", &rest))
        vec_push(flags, flag);
    return text;
}

bool compiler_has_flag(const struct compiler *compiler, const char *pattern)
{
    AUTO_VEC struct string_vec flags = { 0 };
    AUTO_FREE char *text = split_flags(compiler, &flags);
    vec_foreach (flag, &flags)
        if (fnmatch(pattern, *flag, 0) == 0)
            return true;
    return false;
}

char compiler_optimization(const struct compiler *compiler)
{
    AUTO_VEC struct string_vec flags = { 0 };
    AUTO_FREE char *text = split_flags(compiler, &flags);
    char level = flags.count ? '0' : 0;
    vec_foreach (flag, &flags)
        if (text_starts_with(*flag, "-O"))
            level = (*flag)[2] ?: '1';
    return level;
}

bool compiler_vectorizes(const struct compiler *compiler)
{
    if (compiler_has_flag(compiler, "-fno-*vectorize"))
        return false;
    char level = compiler_optimization(compiler);
    if (compiler->family == COMPILER_GCC)
        return level == '3' || level == 'f';
    return compiler->family != COMPILER_UNKNOWN && level != '0' && level != '1';
}

void compiler_list_flags(const struct compiler *compiler, struct strbuf *listed)
{
    static const char *const relevant[] = { "-O*", "-f*", "-m*", "-std=*" };
    static const char *const usual[] = { "-fasynchronous-unwind-tables",
                                         "-fintrinsic-modules-path*", "-fpre-include=*",
                                         "-f*-prefix-map=*" };
    static const char *const never_implied[] = { "-[!m]*", "-march=*", "-mtune=*", "-mprefer-*",
                                                 "-mfpmath=*" };
    bool is_expanded = compiler_has_flag(compiler, "--param*l1-cache-size=*");
    AUTO_VEC struct string_vec flags = { 0 };
    AUTO_FREE char *text = split_flags(compiler, &flags);
    vec_foreach (flag, &flags) {
        if (is_expanded && !text_matches_any(*flag, never_implied, ARRAY_SIZE(never_implied)))
            continue;
        if (text_matches_any(*flag, relevant, ARRAY_SIZE(relevant)) &&
            !text_matches_any(*flag, usual, ARRAY_SIZE(usual)))
            strbuf_join(listed, " ", *flag);
    }
}
