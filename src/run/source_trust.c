#include "run/source_trust.h"

#include <nettle/sha2.h>

#include "base/file.h"
#include "base/text.h"
#include "run/source_map.h"

bool has_source_name(const char *path)
{
    static const char *const endings[] = {
        "*.[cCdfFhHilmsSy]",
        "*.[ch]pp",
        "*.[ch]xx",
        "*.[ch]++",
        "*.cc",
        "*.hh",
        "*.[it]pp",
        "*.tcc",
        "*.in[cl]",
        "*.def",
        "*.cu",
        "*.cuh",
        "*.mm",
        "*.[fF][0-9][0-9]",
        "*.for",
        "*.asm",
        "*.rs",
        "*.go",
        "*.zig",
        "*.ad[bs]",
        "*.pas",
        "*.nim",
        "*.swift",
        "*.hs",
        "*.ml",
        "*.jl",
        "*.java",
        "*.kt",
        "*.scala",
        "*.cs",
        "*.py",
        "*.pyx",
        "*.[jt]s",
        "*.[cm]js",
        "*.rb",
        "*.pl",
        "*.php",
        "*.lua",
        "*.sh",
        "*.R",
        "*.ispc",
        "*.yy",
        "*.ll",
    };
    return text_matches_any(path, endings, ARRAY_SIZE(endings));
}

// What follows `folder` in a real path, from the slash; or NULL if it lies elsewhere.
static const char *part_below(const char *real, const char *folder)
{
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(real, folder, length) == 0 && real[length] == '/' ? real + length : NULL;
}

static bool lies_openly_in(const char *real, const char *folder)
{
    const char *below = part_below(real, folder);
    return below && !strstr(below, "/.");
}

bool source_is_pointed_at(const struct string_vec *source_map, const char *built_path)
{
    const char *folder = source_map_folder(source_map, built_path);
    if (!folder)
        return false;
    AUTO_FREE char *path = source_map_apply(source_map, built_path);
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *real_folder = realpath(folder[0] ? folder : "/", NULL);
    return real && real_folder &&
           (text_equal(real, real_folder) || lies_openly_in(real, real_folder));
}

// The home folder, and any above it, holds all of a user's projects and so is none of them.
static bool can_be_project(const char *folder)
{
    AUTO_FREE char *home = realpath(text_from_environment("HOME") ?: "/", NULL);
    return !text_equal(folder, "/") &&
           !(home && (text_equal(home, folder) || part_below(home, folder)));
}

// The project is the current folder, or the Git work tree that holds it.
static bool is_in_project(const char *real)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_FREE char *holder = path_folder(real);
    if (text_equal(folder, holder))
        return true;
    for (bool is_current = true; folder && can_be_project(folder); is_current = false) {
        AUTO_FREE char *git = xasprintf("%s/.git", folder);
        bool is_top = access(git, F_OK) == 0;
        if ((is_current || is_top) && lies_openly_in(real, folder))
            return true;
        AUTO_FREE char *child = take(&folder);
        folder = is_top ? NULL : path_folder(child);
    }
    return false;
}

bool source_is_trusted(enum source_claim claim, const struct string_vec *source_map,
                       const char *built_path)
{
    if (claim == CLAIMED_BY_PROGRAM || source_is_pointed_at(source_map, built_path))
        return true;
    AUTO_FREE char *path = source_map_apply(source_map, built_path);
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return false;
    return part_below(real, "/usr/include") ||
           (has_source_name(real) && (claim == CLAIMED_BY_BINARY || is_in_project(real)));
}

char *source_digest(const struct strbuf *contents)
{
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&hash);
    if (contents->count)
        sha256_update(&hash, contents->count, (const uint8_t *)contents->items);
    sha256_digest(&hash, sizeof digest, digest);
    struct strbuf text = { 0 };
    text_add_hex(&text, digest, sizeof digest);
    return strbuf_take(&text);
}
