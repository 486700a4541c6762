#include "analyze/library.h"

#include <string.h>

#include "base/text.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char allocation_advice[] =
    "Allocate less often: keep small, short-lived objects on the stack, reuse one buffer across "
    "iterations, reserve a container's size beforehand, or take many objects from one arena.";

// clang-format off
static const struct library_family families[] = {
    { NAMES("malloc", "calloc", "realloc", "reallocarray", "memalign", "aligned_alloc",
            "posix_memalign", "operator new", "operator new[]", "rust_alloc", "rust_realloc",
            "rdl_alloc", "rdl_realloc", "std::*::_M_realloc_insert<*",
            "std::*::_M_realloc_append<*", "std::*::_M_mutate", "std::*::_M_create",
            "alloc::raw_vec::*"),
      allocation_advice, .allocates = true },
    { NAMES("free", "cfree", "operator delete", "operator delete[]", "rust_dealloc", "rdl_dealloc"),
      allocation_advice, .frees = true },
    { NAMES("pow", "powf", "powl", "powidf2", "powisf2", "gfortran_pow"),
      .advice = "If the exponent is a small whole number, multiply; if it is 0.5, call sqrt. If the "
      "arguments repeat, compute the power once. The last bit of a result may change." },
    { NAMES("exp", "expf", "expl", "exp2*", "exp10*", "expm1*", "log", "logf", "logl", "log2*",
            "log10*", "log1p*", "sin", "sinf", "sinl", "cos", "cosf", "cosl", "sincos*", "tan",
            "tanf", "tanl", "asin*", "acos*", "atan*", "sinh*", "cosh*", "tanh*", "erf*", "cbrt*",
            "lgamma*", "tgamma*"),
      .advice = "Compute it once for arguments that repeat, outside the loop or in a table.",
      .flags = "-O3 -march=native -ffast-math",
      .with_flags = "If they never do, the compiler can call a vector version." },
    { NAMES("floor*", "ceil*", "trunc", "truncf", "rint*", "nearbyint*", "fma", "fmaf", "popcountdi2"),
      .advice = "Recent processors can do this in one instruction, with no call.",
      .flags = "-march=native", .with_flags = "The compiler must be allowed to use it." },
    { NAMES("round", "roundf", "lround*", "lrint*", "fmin*", "fmax*", "sqrt", "sqrtf"),
      .advice = "It is a call only for the sake of NaN, errno and halves. Write it out, as in "
      "`a < b ? a : b` or `(long)(x + 0.5)`, if those do not matter.",
      .flags = "-march=native -ffast-math", .with_flags = "Or let the compiler do that." },
    { NAMES("fmod*", "remainder*"),
      .advice = "Where the quotient is small, x - y * floor(x / y) or a comparison and a "
      "subtraction does the same for far less, though not to the last bit." },
    { NAMES("hypot*", "cabs*"),
      .advice = "Unless the squares could overflow, use sqrt(x * x + y * y), or compare squares." },
    { NAMES("muldc3", "mulsc3", "divdc3", "divsc3"),
      .advice = "Build with -fcx-limited-range to have complex arithmetic inlined. It changes "
      "results for infinities and extreme values." },
    { NAMES("divti3", "udivti3", "modti3", "umodti3", "divmodti4", "udivmodti4"),
      .advice = "Use 64-bit integers where the values fit, or multiply by a precomputed inverse." },
    { NAMES("addtf3", "subtf3", "multf3", "divtf3"),
      .advice = "Quadruple precision is done in software. Use double precision where it is enough." },
    { NAMES("gfortran_internal_pack", "gfortran_internal_unpack"),
      .advice = "A section that is not contiguous is copied for each call. Pass whole columns, or "
      "give the dummy argument an assumed shape." },
    { NAMES("gfortran_cshift*_*", "gfortran_eoshift*_*", "gfortran_spread", "gfortran_reshape_*",
            "gfortran_pack", "gfortran_unpack*"),
      .advice = "This intrinsic builds a temporary array. Index the original in a loop, or use "
      "sections of it." },
    { NAMES("std::_Rb_tree_increment", "std::_Rb_tree_decrement"), .cause = "latency",
      .advice = "A std::map or std::set is walked from one node to the next, wherever they lie. "
      "Keep a sorted std::vector if it changes seldom." },
    { NAMES("core::hash::BuildHasher::hash_one*", "<core::hash::sip::Hasher*", "std::_Hash_bytes"),
      .advice = "Hash less: keep each key's hash, use small numbers as keys, or, if no adversary "
      "chooses the keys, a cheaper hash function." },
    { NAMES("strlen", "wcslen", "strcat", "strncat"),
      .advice = "Each call walks the whole string. Keep its length in a variable.", .scans = true },
    { NAMES("strchr", "strrchr", "strstr", "memchr", "memmem", "strspn", "strcspn", "strpbrk"),
      .advice = "Search less: go on from the last match, or classify characters with a table of 256.",
      .scans = true },
    { NAMES("memset", "bzero"),
      .advice = "Clear less: only the part that was used, or none if it is all written anyway." },
    { NAMES("strcmp", "strncmp", "strcasecmp", "strncasecmp", "strcoll", "memcmp", "bcmp"),
      .advice = "Compare less often: look names up in a hash table, or intern them and compare "
      "pointers.", .compares = true },
    { NAMES("memcpy", "memmove", "mempcpy", "strcpy", "strncpy", "stpcpy"),
      .advice = "Copy less: pass a pointer or a reference, swap buffers, or move. A short copy of "
      "a constant size is inlined.", .copies = true, .scans = true },
    { NAMES("std::*stream<*", "std::*stringbuf<*", "std::*stream::*", "std::basic_ios<*",
            "std::ios_base::*", "std::locale::*", "std::operator<<*", "std::operator>>*",
            "std::__ostream_insert<*", "std::getline<*"),
      .advice = "A C++ stream sets up a locale when it is made, and goes through several virtual "
      "calls for each item. Convert with std::from_chars and std::to_chars, and read or write "
      "whole buffers; or at least keep one stream, and call std::ios::sync_with_stdio(false)." },
    { NAMES("printf", "fprintf", "vfprintf", "scanf", "fscanf"),
      .advice = "The format is interpreted at every call. Convert by hand into a buffer, and move "
      "that whole with fwrite or fread." },
    { NAMES("sprintf", "snprintf", "vsnprintf", "sscanf", "strtod", "strtof", "atof"),
      .advice = "Formats are interpreted at every call. Convert with a routine for the one format "
      "(in C++, std::to_chars or std::from_chars), or keep the data in binary." },
    { NAMES("alloc::fmt::format::*"),
      .advice = "format! makes a new String at every call. write! into one that is reused, or use "
      "the values themselves instead of their text." },
    { NAMES("gfortran_transfer_real_write", "gfortran_transfer_integer_write"),
      .advice = "Formats are interpreted at every WRITE. Write unformatted, or a whole array in "
      "one statement." },
    { NAMES("getc", "fgetc", "getchar", "putc", "fputc", "putchar", "IO_getc", "IO_putc"),
      .advice = "Call the _unlocked form, such as putc_unlocked, which is inlined, if only one "
      "thread uses the stream. Or move whole buffers with fread and fwrite." },
    { NAMES("fread", "fwrite", "fputs", "fgets", "puts", "IO_fread", "IO_fwrite"),
      .advice = "If each call moves only a few bytes, gather them in a buffer of your own, and move "
      "that whole." },
    { NAMES("rand", "random", "drand48"),
      .advice = "Use a small generator that can be inlined and has its own state, such as xoshiro "
      "or PCG. The sequence of numbers changes." },
    { NAMES("qsort", "qsort_r"),
      .advice = "qsort calls through a pointer for every comparison. Use a sort that inlines it, "
      "such as std::sort." },
    { NAMES("dynamic_cast"),
      .advice = "Use a virtual function or a tag instead of dynamic_cast." },
    { NAMES("cxa_throw"),
      .advice = "An exception costs microseconds. Return a status for what happens often." },
    { NAMES("tls_get_addr"),
      .advice = "Take the thread-local variable's address once, or build the library with "
      "-ftls-model=initial-exec." },
};
// clang-format on

// Skips what C libraries put before the names that they use themselves.
static const char *undecorated(const char *name)
{
    static const char *const prefixes[] = { "GI_", "libc_", "isoc99_", "isoc23_", "rustc::" };
    name += strspn(name, "_");
    // The vector ABI's names are like _ZGVdN4vv_pow.
    if (text_starts_with(name, "ZGV") && strchr(name, '_'))
        return strchr(name, '_') + 1;
    array_foreach (prefix, prefixes) {
        if (text_starts_with(name, *prefix))
            return undecorated(name + strlen(*prefix));
    }
    return name;
}

// A name inside a library may also end in the name of its variant, as __strlen_avx2 does.
static bool is_named(const char *pattern, const char *name, bool is_internal)
{
    size_t length = strcspn(pattern, "*");
    if (strchr(pattern, ':') || strstr(pattern, "_*"))
        return text_matches_any(name, &pattern, 1);
    if (strncmp(name, pattern, length) != 0)
        return false;
    const char *rest = name + length;
    if (pattern[length])
        rest += strspn(rest, "2fhl"); // atan2f, asinhl
    return !*rest || *rest == '@' || (*rest == '_' && is_internal);
}

const struct library_family *library_family_of(const char *name)
{
    const char *plain = undecorated(name);
    array_foreach (family, families) {
        for (const char *const *pattern = family->names; *pattern; pattern++) {
            if (**pattern == *plain && is_named(*pattern, plain, plain != name))
                return family;
        }
    }
    return NULL;
}
