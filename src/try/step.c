#include "try/step.h"

#include "base/file.h"
#include "base/text.h"
#include "try/files.h"
#include "try/words.h"

#define MOST_RESPONSE_DEPTH 8
#define MATCHES(text, patterns) text_matches_any(text, patterns, ARRAY_SIZE(patterns))

static const struct {
    enum tool tool;
    const char *names[6];
} tools[] = {
    { TOOL_ARCHIVER, { "ar", "*-ar", "*-ar-[0-9]*" } },
    { TOOL_CLANG, { "clang", "clang++", "clang-[0-9]*", "clang++-[0-9]*", "icx", "icpx" } },
    { TOOL_GFORTRAN, { "gfortran", "*-gfortran", "*gfortran-[0-9]*", "f95" } },
    { TOOL_GCC, { "g[c+][c+]", "*-g[c+][c+]", "*g[c+][c+]-[0-9]*", "c[c+]", "c++", "*-c++" } },
    { TOOL_RUSTC, { "rustc" } },
    { TOOL_CARGO, { "cargo" } },
    { TOOL_LINKER, { "ld", "ld.*", "*-ld" } },
};

static const char *const launchers[] = { "ccache", "sccache", "distcc", "icecc" };

static const char *const source_names[] = {
    "*.[cCsSi]",        "*.cc",  "*.cpp", "*.cxx", "*.c++", "*.ii",  "*.[fF]",
    "*.[fF][09][0358]", "*.for", "*.rs",  "*.h",   "*.hh",  "*.hpp", "*.hxx",
};

// Their values are words of their own, and no inputs.
static const char *const valued_flags[] = {
    "-[IDUJTuezB]", "-M[FTQ]",  "-include",  "-imacros",  "-isystem", "-iquote", "-idirafter",
    "-isysroot",    "-X[a-z]*", "-mllvm",    "--param",   "-target",  "-soname", "-rpath",
    "--cfg",        "--extern", "--edition", "--crate-*", "--target", "--emit",  "-dumpbase",
};

static const char *const codeless_flags[] = {
    "-E", "-M", "-MM", "-fsyntax-only", "-###", "-cc1*", "--version", "-print-*", "--print*", "-vV",
};

void step_deinit(struct step *step)
{
    vec_deinit(&step->argv);
    vec_deinit(&step->env);
    vec_deinit(&step->sources);
    vec_deinit(&step->inputs);
    strset_deinit(&step->read);
    strset_deinit(&step->written);
}

const char *tool_compiler_name(enum tool tool)
{
    static const char *const names[TOOL_NONE + 1] = {
        [TOOL_GCC] = "gcc",     [TOOL_CLANG] = "clang", [TOOL_GFORTRAN] = "gfortran",
        [TOOL_RUSTC] = "rustc", [TOOL_CARGO] = "rustc",
    };
    return names[tool];
}

static enum tool tool_named(const char *path)
{
    array_foreach (known, tools) {
        array_foreach (name, known->names) {
            if (*name && text_matches_any(path_base(path), name, 1))
                return known->tool;
        }
    }
    return TOOL_NONE;
}

// cc and c++ are links, to either compiler.
static enum tool tool_at(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    enum tool tool = tool_named(path);
    return tool == TOOL_GCC && real && tool_named(real) == TOOL_CLANG ? TOOL_CLANG : tool;
}

bool step_may_be(const char *path)
{
    return tool_named(path) != TOOL_NONE || MATCHES(path_base(path), launchers);
}

bool step_has_flag(const struct step *step, const char *pattern)
{
    vec_foreach (word, &step->argv) {
        if (text_matches_any(*word, &pattern, 1))
            return true;
    }
    return false;
}

static void add_word(struct step *step, const char *word, unsigned depth, struct arena *arena)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    AUTO_VEC struct string_vec words = { 0 };
    AUTO_FREE char *path = word[0] == '@' ? path_resolve(step->folder, word + 1) : NULL;
    if (path && depth < MOST_RESPONSE_DEPTH && succeeded(file_read(path, 16 * MIB, &contents)) &&
        words_split(strbuf_text(&contents), arena, &words)) {
        vec_foreach (inner, &words)
            add_word(step, *inner, depth + 1, arena);
    } else {
        vec_push(&step->argv, word);
    }
}

static const char *locate(const struct step *step, const char *path, struct arena *arena)
{
    const char *whole = path[0] == '/' ? path : arena_printf(arena, "%s/%s", step->folder, path);
    AUTO_FREE char *real = realpath(whole, NULL) ?: path_locate(whole);
    return arena_strdup(arena, real ?: whole);
}

// The value of a flag at *at, joined to it or in the next word, where that leaves *at. Or NULL.
static const char *value_of(const struct step *step, size_t *at, const char *flag)
{
    const char *word = step->argv.items[*at];
    if (!text_starts_with(word, flag))
        return NULL;
    const char *rest = word + strlen(flag);
    if (rest[0])
        return rest + (rest[0] == '=');
    return *at + 1 < step->argv.count ? step->argv.items[++*at] : NULL;
}

// What the flags say beyond that which a step keeps.
struct reading {
    struct string_vec library_folders;
    struct string_vec libraries;
    struct u32_vec source_positions;
    const char *language;
    const char *out_folder;
};

static void reading_deinit(struct reading *reading)
{
    vec_deinit(&reading->library_folders);
    vec_deinit(&reading->libraries);
    vec_deinit(&reading->source_positions);
}

static void read_operand(struct step *step, size_t at, struct reading *reading, struct arena *arena)
{
    const char *word = step->argv.items[at];
    bool has_language = reading->language && !text_equal(reading->language, "none");
    if (step->tool != TOOL_LINKER && (has_language || MATCHES(word, source_names))) {
        vec_push(&step->sources, locate(step, word, arena));
        vec_push(&reading->source_positions, (uint32_t)at);
    } else {
        vec_push(&step->inputs, locate(step, word, arena));
    }
}

// As in -Wl,--whole-archive,libcore.a.
static void read_linker_words(struct step *step, const char *list, struct arena *arena)
{
    static const char *const names[] = { "[!-]*.[ao]" };
    for (char *rest = arena_strdup(arena, list); rest;) {
        const char *word = strsep(&rest, ",");
        if (MATCHES(word, names))
            vec_push(&step->inputs, locate(step, word, arena));
    }
}

static void read_flags(struct step *step, struct reading *reading, struct arena *arena)
{
    for (size_t at = 1; at < step->argv.count; at++) {
        const char *word = step->argv.items[at];
        const char *value;
        if (word[0] != '-')
            read_operand(step, at, reading, arena);
        else if ((value = value_of(step, &at, "--out-dir")))
            reading->out_folder = value;
        else if ((value = value_of(step, &at, "-o")))
            step->output = locate(step, value, arena);
        else if ((value = value_of(step, &at, "-x")))
            reading->language = value;
        else if ((value = value_of(step, &at, "-L")))
            vec_push(&reading->library_folders, value);
        else if ((value = value_of(step, &at, "-l")))
            vec_push(&reading->libraries, value);
        else if (text_starts_with(word, "-Wl,"))
            read_linker_words(step, word, arena);
        else if (MATCHES(word, valued_flags) ||
                 (step->tool == TOOL_RUSTC && text_equal(word, "-C")))
            at++;
    }
}

// Both forms count, since flags such as -static choose between them.
static void find_libraries(struct step *step, const struct reading *reading, struct arena *arena)
{
    vec_foreach (name, &reading->libraries) {
        vec_foreach (folder, &reading->library_folders) {
            const char *forms[] = {
                arena_printf(arena, "%s/lib%s.so", *folder, *name),
                arena_printf(arena, "%s/lib%s.a", *folder, *name),
                arena_printf(arena, "%s/%s", *folder, *name + (**name == ':')),
            };
            array_foreach (form, forms) {
                const char *path = locate(step, *form, arena);
                if (access(path, F_OK) == 0)
                    vec_push(&step->inputs, path);
            }
        }
    }
}

static const char *default_output(const struct step *step, const struct reading *reading,
                                  struct arena *arena)
{
    if (step->links && step->tool != TOOL_RUSTC)
        return locate(step, "a.out", arena);
    const char *source = path_base(step->argv.items[reading->source_positions.items[0]]);
    int stem = (int)((strrchr(source, '.') ?: strchr(source, '\0')) - source);
    const char *suffix = step->links ? "" : step_has_flag(step, "-S") ? ".s" : ".o";
    const char *folder = reading->out_folder ?: ".";
    return locate(step, arena_printf(arena, "%s/%.*s%s", folder, stem, source, suffix), arena);
}

static void split_by_source(const struct step *whole, const struct u32_vec *positions,
                            struct arena *arena, struct step_vec *steps)
{
    vec_foreach (kept, positions) {
        AUTO_VEC struct string_vec argv = { 0 };
        const uint32_t *next = positions->items;
        for (uint32_t at = 0; at < whole->argv.count; at++) {
            bool is_source = next <= vec_last(positions) && *next == at;
            next += is_source;
            if (!is_source || at == *kept)
                vec_push(&argv, whole->argv.items[at]);
        }
        steps_parse(whole->path, whole->folder, &argv, arena, steps);
    }
}

static bool parse_compiler(struct step *step, struct arena *arena, struct step_vec *steps)
{
    array_foreach (flag, codeless_flags) {
        if (step_has_flag(step, *flag))
            return false;
    }
    AUTO(reading_deinit) struct reading reading = { 0 };
    read_flags(step, &reading, arena);
    find_libraries(step, &reading, arena);
    bool is_header = reading.language && text_ends_with(reading.language, "header");
    step->links = !step_has_flag(step, "-[cS]") && !is_header;
    step->is_shared = step_has_flag(step, "-shared");
    step->is_cxx = strstr(path_base(step->path), "++") || text_ends_with(step->path, "icpx");
    if (!step->sources.count && !(step->links && step->inputs.count && step->tool != TOOL_RUSTC))
        return false;
    if (!step->links && step->sources.count > 1) {
        split_by_source(step, &reading.source_positions, arena, steps);
        return false;
    }
    step->output = step->output ?: default_output(step, &reading, arena);
    return true;
}

// ar [--OPTION...] KEYS ARCHIVE MEMBER...
static bool parse_archiver(struct step *step, struct arena *arena)
{
    bool adds = false;
    bool has_keys = false;
    for (size_t at = 1; at < step->argv.count; at++) {
        const char *word = step->argv.items[at];
        if (text_starts_with(word, "--")) {
            at += text_equal(word, "--plugin");
        } else if (!has_keys || word[0] == '-') {
            has_keys = true;
            adds |= strpbrk(word, "rq") != NULL;
        } else if (!step->output) {
            step->output = locate(step, word, arena);
        } else {
            vec_push(&step->inputs, locate(step, word, arena));
        }
    }
    return adds && step->inputs.count;
}

// Its output is learnt from the files that the program loads.
static bool parse_cargo(struct step *step)
{
    step->links = true;
    return step_has_flag(step, "build") || step_has_flag(step, "b");
}

void steps_parse(const char *path, const char *folder, const struct string_vec *argv,
                 struct arena *arena, struct step_vec *steps)
{
    size_t first = 0;
    while (path && MATCHES(path_base(path), launchers) && first + 1 < argv->count)
        path = find_on_path(argv->items[++first], arena);
    struct step step = { .tool = path ? tool_at(path) : TOOL_NONE, .path = path, .folder = folder };
    if (step.tool == TOOL_NONE || !argv->count)
        return;
    for (size_t at = first; at < argv->count; at++)
        add_word(&step, argv->items[at], 0, arena);
    bool is_step = step.tool == TOOL_ARCHIVER ? parse_archiver(&step, arena)
                   : step.tool == TOOL_CARGO  ? parse_cargo(&step)
                                              : parse_compiler(&step, arena, steps);
    if (is_step)
        vec_push(steps, step);
    else
        step_deinit(&step);
}
