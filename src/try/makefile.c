#include "try/makefile.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"
#include "try/words.h"

#define LARGEST_MAKEFILE (16 * MIB)
#define MATCHES(text, patterns) text_matches_any(text, patterns, ARRAY_SIZE(patterns))

static const char *usual_variable(const struct step *step)
{
    return step->tool == TOOL_GFORTRAN ? "FFLAGS"
           : step->tool == TOOL_RUSTC  ? "RUSTFLAGS"
           : step->is_cxx              ? "CXXFLAGS"
                                       : "CFLAGS";
}

static bool is_name_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

// Appends the names in a line: all, or only those that it expands.
static void list_names(const char *line, bool only_expanded, struct arena *arena,
                       struct string_vec *names)
{
    for (const char *at = line, *end; *at && *at != '#'; at = end > at ? end : at + 1) {
        for (end = at; is_name_letter(*end);)
            end++;
        bool is_expanded = at - line >= 2 && at[-2] == '$';
        if (end > at && (is_expanded || !only_expanded))
            words_add(names, arena_strndup(arena, at, (size_t)(end - at)));
    }
}

// Many give CFLAGS to a C++ compiler, so that is the last resort.
static const char *find_other_variable(const struct step *step, const struct string_vec *in_rules)
{
    static const char *const likely[] = { "*FLAGS", "*OPT", "*OPTS" };
    static const char *const foreign[] = { "LD*", "L*FLAGS", "AR*", "*MAKE*", "CFLAGS" };
    vec_foreach (name, in_rules) {
        if (MATCHES(*name, likely) && !MATCHES(*name, foreign))
            return *name;
    }
    return step->is_cxx && words_contain(in_rules, "CFLAGS") ? "CFLAGS" : NULL;
}

struct makefile_place makefile_place_of(const struct step *step, struct arena *arena)
{
    static const char *const files[] = { "GNUmakefile", "makefile", "Makefile" };
    struct makefile_place place = { .variable = usual_variable(step) };
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    array_foreach (file, files) {
        const char *path = arena_printf(arena, "%s/%s", step->folder, *file);
        if (!place.path && succeeded(file_read(path, LARGEST_MAKEFILE, &contents)))
            place.path = path;
    }
    AUTO_VEC struct string_vec lines = { 0 };
    AUTO_VEC struct string_vec mentioned = { 0 };
    AUTO_VEC struct string_vec in_rules = { 0 };
    text_split_lines(&contents, &lines);
    vec_foreach (line, &lines) {
        if (strstr(*line, place.variable))
            list_names(*line, false, arena, &mentioned);
        if (**line == '\t')
            list_names(*line, true, arena, &in_rules);
    }
    if (!words_contain(&mentioned, place.variable))
        place.variable = find_other_variable(step, &in_rules) ?: place.variable;
    return place;
}
