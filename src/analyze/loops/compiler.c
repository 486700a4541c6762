#include "analyze/loops/compiler.h"

#include <fnmatch.h>

#include "base/text.h"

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
        return level == '3' || level == 'f' || compiler_has_flag(compiler, "-ftree-*vectorize");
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
