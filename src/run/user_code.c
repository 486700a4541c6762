#include "run/user_code.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"

static const char *const system_sources[] = {
    "/usr/include/*",
    "/usr/local/include/*",
    "/usr/lib/*",
    "*/include/c++/*",
    "*/lib/gcc/*",
    "*/lib/clang/*",
    "*/libstdc++-v3/*",
    "*/libgcc/*",
    "*/libgfortran/*",
    "*/sysdeps/*",
    "/rustc/*",
    "/rust/deps/*",
    "/usr/src/rustc-*",
    "*/rustlib/*",
    "*/.cargo/registry/*",
    "/cargo/registry/*",
    "*library/core/src/*",
    "*library/std/src/*",
    "*library/alloc/src/*",
    "*/src/runtime/*.go",
    "*/<built-in>",
    "*/<artificial>",
};

static const char *const runtime_modules[] = {
    "\\[*",        "ld-linux*",     "ld-musl*",     "ld-[0-9]*",     "libc.so*",
    "libc-[0-9]*", "libm.so*",      "libm-[0-9]*",  "libmvec[.-]*",  "libpthread[.-]*",
    "libdl[.-]*",  "librt[.-]*",    "libgcc_s.*",   "libatomic.*",   "libstdc++.*",
    "libc++.*",    "libc++abi.*",   "libunwind.*",  "libgfortran.*", "libquadmath.*",
    "libgomp.*",   "libomp.*",      "libiomp5.*",   "libstd-*",      "lib[altu]san.*",
    "libubsan.*",  "libjemalloc.*", "libtcmalloc*", "libmimalloc.*",
};

static const char *const runtime_functions[] = {
    "\\[*",         "_*",      "*@plt",    "std::*",    "core::*",       "alloc::*",
    "hashbrown::*", "<std::*", "<core::*", "<alloc::*", "operator new*", "operator delete*",
    "malloc",       "calloc",  "realloc",  "free",
};

bool path_matches_end(const char *glob, const char *path)
{
    for (const char *slash = path; slash && *slash; slash = strchr(slash + 1, '/')) {
        if (fnmatch(glob, slash, 0) == 0 || fnmatch(glob, slash + 1, 0) == 0)
            return true;
    }
    return false;
}

bool is_user_source(const char *path, const struct string_vec *globs)
{
    if (!globs->count)
        return !text_matches_any(path, system_sources, ARRAY_SIZE(system_sources));
    vec_foreach (glob, globs) {
        if (path_matches_end(*glob, path))
            return true;
    }
    return false;
}

bool is_runtime_module(const char *path)
{
    return text_matches_any(path_base(path), runtime_modules, ARRAY_SIZE(runtime_modules));
}

bool is_openmp_module(const char *path)
{
    static const char *const names[] = { "libgomp[.-]*", "libomp[.-]*", "libiomp5[.-]*" };
    return text_matches_any(path_base(path), names, ARRAY_SIZE(names));
}

bool is_runtime_function(const char *name)
{
    return text_matches_any(name, runtime_functions, ARRAY_SIZE(runtime_functions));
}
