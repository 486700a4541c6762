#include "binary/demangle.h"

#include <ctype.h>

#include "base/short_name.h"
#include "base/strbuf.h"
#include "base/text.h"

// Keeps out libiberty.h, whose allocation functions have the names of ours.
#define LIBIBERTY_H
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> // as on RHEL
#endif

// libiberty refuses names of over 1 KiB unless told not to; it takes stack in proportion.
#define LONGEST_MANGLED_NAME (8 * KIB)

static bool is_number(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789")];
}

static bool is_clone_mark(const char *word)
{
    static const char *const marks[] = { "cold", "constprop", "isra",
                                         "llvm", "lto_priv",  "localalias",
                                         "part", "__uniq",    "specialized" };
    return text_matches_any(word, marks, ARRAY_SIZE(marks));
}

// Adds what is not the mark of a clone, such as "._omp_fn.0", which is different code.
static void append_suffixes(struct strbuf *name, char *suffixes)
{
    bool keeps_number = false;
    for (const char *word; (word = strsep(&suffixes, "."));) {
        if (!is_number(word))
            keeps_number = !is_clone_mark(word);
        if (keeps_number)
            strbuf_printf(name, ".%s", word);
    }
}

static void drop_abi_tags(char *name)
{
    for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

static char *demangle_cxx(const char *symbol, int options)
{
    if (!text_starts_with(symbol, "_Z") || strlen(symbol) > LONGEST_MANGLED_NAME)
        return NULL;
    char *name = cplus_demangle_v3(symbol, options | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
    if (name)
        drop_abi_tags(name);
    return name;
}

// "__MODULE_MOD_NAME". Fortran's own names are in lower case.
static const char *fortran_module_mark(const char *symbol)
{
    const char *mark = text_starts_with(symbol, "__") ? strstr(symbol, "_MOD_") : NULL;
    return mark && islower((unsigned char)symbol[2]) ? mark : NULL;
}

static char *demangle_fortran(const char *symbol)
{
    const char *mark = fortran_module_mark(symbol);
    if (!mark)
        return NULL;
    const char *module = symbol + strlen("__");
    return xasprintf("%.*s::%s", (int)(mark - module), module, mark + strlen("_MOD_"));
}

// Dots are part of an old-style Rust name, so only what LLVM adds can be cut off beforehand.
static char *demangle_rust(const char *symbol)
{
    const char *mark = strstr(symbol, ".llvm.");
    AUTO_FREE char *bare = xstrndup(symbol, mark ? (size_t)(mark - symbol) : strlen(symbol));
    return rust_demangle(bare, DMGL_NO_OPTS);
}

bool is_mangled(const char *symbol)
{
    return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R") ||
           fortran_module_mark(symbol);
}

// A coroutine's body is a function of its own. clang calls it SYMBOL.resume. gcc gives it a
// parameter whose type is called SYMBOL.Frame, which is mangled with its length before it.
static char *coroutine_symbol(const char *symbol)
{
    if (!text_starts_with(symbol, "_Z"))
        return NULL;
    const char *dot = strchrnul(symbol, '.');
    if (text_starts_with(dot, ".resume") || text_starts_with(dot, ".destroy") ||
        text_starts_with(dot, ".cleanup"))
        return xstrndup(symbol, (size_t)(dot - symbol));
    for (const char *at = symbol; at < dot && text_starts_with(dot, ".Frame"); at++) {
        char *name;
        if (isdigit((unsigned char)*at) &&
            strtoull(at, &name, 10) == (size_t)(dot - name) + strlen(".Frame"))
            return xstrndup(name, (size_t)(dot - name));
    }
    return NULL;
}

char *demangle_parameters(const char *symbol)
{
    AUTO_FREE char *stem = coroutine_symbol(symbol) ?: xstrndup(symbol, strcspn(symbol, ".@"));
    AUTO_FREE char *whole = demangle_cxx(stem, DMGL_PARAMS | DMGL_RET_DROP);
    const char *parameters = whole ? name_find_parameters(whole) : NULL;
    return parameters ? xstrdup(parameters) : NULL;
}

char *demangle(const char *symbol)
{
    AUTO_FREE char *stem =
        coroutine_symbol(symbol) ?: xstrndup(symbol, strcspn(symbol, "@") ?: strlen(symbol));
    char *rust = is_mangled(stem) ? demangle_rust(stem) : NULL;
    if (rust)
        return rust;

    char *suffixes = stem[0] == '.' ? NULL : strchr(stem, '.');
    if (suffixes)
        *suffixes++ = '\0';
    AUTO_FREE char *plain = demangle_cxx(stem, 0) ?: demangle_fortran(stem);
    struct strbuf name = { 0 };
    strbuf_puts(&name, plain ?: stem);
    append_suffixes(&name, suffixes);
    return strbuf_take(&name);
}
