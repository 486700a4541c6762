#include "try/instructions.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"
#include "try/files.h"
#include "try/makefile.h"
#include "try/step_command.h"
#include "try/words.h"

struct writer {
    const struct project *project;
    struct arena *arena;
    remedy_set set;
    struct string_vec actions;
    struct strbuf details;
};

// Flags, and the steps that get them.
struct addition {
    struct string_vec flags;
    struct string_vec sources; // none if all get them
    struct string_vec objects;
    const struct step *example;
    bool is_linked; // the link needs them too
};

static void addition_deinit(struct addition *addition)
{
    vec_deinit(&addition->flags);
    vec_deinit(&addition->sources);
    vec_deinit(&addition->objects);
}

static const char *list_of(const struct writer *writer, const struct string_vec *words, size_t most)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    text_add_list(&text, words, most);
    return arena_strdup(writer->arena, strbuf_text(&text));
}

static const char *joined(const struct writer *writer, const struct string_vec *words,
                          const char *quote, const char *separator)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    vec_foreach (word, words)
        strbuf_join(&text, separator, arena_printf(writer->arena, "%s%s%s", quote, *word, quote));
    return arena_strdup(writer->arena, strbuf_text(&text));
}

static void find_steps(const struct writer *writer, bool is_global, struct addition *addition)
{
    const struct project *project = writer->project;
    bool is_all = true;
    vec_foreach (step, &project->build.steps) {
        if (!project_applies(project, &(struct remedy){ .is_global = is_global }, step)) {
            is_all &= !step_compiles(step);
            continue;
        }
        addition->example = addition->example ?: step;
        vec_foreach (source, &step->sources)
            words_add(&addition->sources, path_from(*source, project->scratch->root));
        words_add(&addition->objects, path_from(step->output, step->folder));
    }
    if (is_all && addition->sources.count > 1)
        addition->sources.count = 0;
}

static const char *language_of(const struct step *step)
{
    return step->tool == TOOL_GFORTRAN ? "fortran" : step->is_cxx ? "cpp" : "c";
}

// Without `override`, a value on make's command line would win.
static void detail_make(struct writer *writer, const struct addition *addition)
{
    struct makefile_place place = makefile_place_of(addition->example, writer->arena);
    const char *flags = words_join(&addition->flags, writer->arena);
    strbuf_printf(&writer->details, "\nAt the end of %s, if its rules use %s: ",
                  place.path ? path_from(place.path, writer->project->scratch->root)
                             : "the Makefile",
                  place.variable);
    if (addition->sources.count && !addition->is_linked)
        strbuf_printf(&writer->details, "%s: ", joined(writer, &addition->objects, "", " "));
    strbuf_printf(&writer->details, "override %s += %s", place.variable, flags);
    if (addition->is_linked)
        strbuf_printf(&writer->details, "\nAnd for the link: override LDFLAGS += %s", flags);
}

// A relative path would be taken from the folder of the target's own list.
static const char *cmake_sources(const struct writer *writer, const struct addition *addition)
{
    const char *root = writer->project->scratch->root;
    bool is_top = entry_exists(arena_printf(writer->arena, "%s/CMakeLists.txt", root));
    AUTO_VEC struct string_vec paths = { 0 };
    vec_foreach (source, &addition->sources)
        vec_push(&paths, **source == '/'
                             ? *source
                             : arena_printf(writer->arena, "%s/%s",
                                            is_top ? "${CMAKE_SOURCE_DIR}" : root, *source));
    return joined(writer, &paths, "\"", " ");
}

static void detail_cmake(struct writer *writer, const struct addition *addition)
{
    const char *flags = words_join(&addition->flags, writer->arena);
    if (addition->sources.count && !addition->is_linked)
        strbuf_printf(&writer->details,
                      "\nIn the CMakeLists.txt of the target: set_source_files_properties(%s "
                      "PROPERTIES COMPILE_OPTIONS \"%s\")",
                      cmake_sources(writer, addition), joined(writer, &addition->flags, "", ";"));
    else
        strbuf_printf(&writer->details,
                      "\nIn CMakeLists.txt, before the targets: add_compile_options(%s)", flags);
    if (addition->is_linked)
        strbuf_printf(&writer->details, " add_link_options(%s)", flags);
}

static void detail_meson(struct writer *writer, const struct addition *addition)
{
    const char *flags = joined(writer, &addition->flags, "'", ", ");
    const char *language = language_of(addition->example);
    if (addition->sources.count && !addition->is_linked)
        strbuf_printf(&writer->details, "\nIn meson.build, in the target: %s_args: [%s]", language,
                      flags);
    else
        strbuf_printf(&writer->details,
                      "\nIn meson.build: add_project_arguments(%s, language: '%s')", flags,
                      language);
    if (addition->is_linked)
        strbuf_printf(&writer->details, " and add_project_link_arguments with the same");
}

static void detail_cargo(struct writer *writer, const struct addition *addition)
{
    vec_foreach (flag, &addition->flags) {
        const char *setting = cargo_setting(*flag);
        if (!setting) {
            strbuf_printf(&writer->details, "\nFor cargo build: RUSTFLAGS=%s", *flag);
            continue;
        }
        const char *value = strchr(setting, '=') + 1;
        const char *quote = isdigit((unsigned char)value[0]) ? "" : "\"";
        strbuf_printf(&writer->details, "\nIn Cargo.toml, under [profile.%s]: %.*s = %s%s%s",
                      cargo_profile(addition->example), (int)(value - 1 - setting), setting, quote,
                      value, quote);
    }
}

static const char *flags_of(const struct writer *writer, const struct addition *addition)
{
    const struct string_vec *sources = &addition->sources;
    if (sources->count > 1 && addition->objects.count == 1)
        return arena_printf(writer->arena, "the command that compiles %s",
                            list_of(writer, sources, 3));
    if (!sources->count)
        return addition->is_linked ? "the flags of every source and of the link"
                                   : "the flags of every source";
    return arena_printf(writer->arena, sources->count == 1 ? "%s's flags%s" : "the flags of %s%s",
                        list_of(writer, sources, SIZE_MAX),
                        addition->is_linked && !addition->example->links ? " and the link's" : "");
}

static void add_flags(struct writer *writer, bool is_global)
{
    static void (*const details[])(struct writer *, const struct addition *) = {
        [BUILD_MAKE] = detail_make,
        [BUILD_MESON] = detail_meson,
        [BUILD_CMAKE] = detail_cmake,
        [BUILD_CARGO] = detail_cargo,
    };
    const struct project *project = writer->project;
    AUTO(addition_deinit) struct addition addition = { .is_linked = is_global };
    remedy_set set = 0;
    remedy_foreach (remedy, project->remedies, writer->set)
        set |= remedy->is_global == is_global ? remedy_bit(project->remedies, remedy) : 0;
    remedies_list_flags(project->remedies, set, EVERY_TOOL, &addition.flags);
    find_steps(writer, is_global, &addition);
    if (!addition.flags.count || !addition.example)
        return;
    enum build_system system = project->build.system;
    vec_push(&writer->actions,
             arena_printf(writer->arena, "add %s to %s", words_join(&addition.flags, writer->arena),
                          system == BUILD_CARGO ? "rustc's flags" : flags_of(writer, &addition)));
    if (details[system])
        details[system](writer, &addition);
}

static void add_compiler(struct writer *writer, const char *compiler)
{
    const char *cxx = text_equal(compiler, "clang") ? "clang++" : "g++";
    vec_push(&writer->actions, arena_printf(writer->arena, "build with %s", compiler));
    enum build_system system = writer->project->build.system;
    if (system == BUILD_MAKE)
        strbuf_printf(&writer->details, "\nFor make: CC=%s CXX=%s", compiler, cxx);
    else if (system != BUILD_BY_HAND)
        strbuf_printf(&writer->details, "\nConfigure a new build folder with: CC=%s CXX=%s",
                      compiler, cxx);
}

static void add_guidance(struct writer *writer)
{
    AUTO(addition_deinit) struct addition addition = { 0 };
    find_steps(writer, false, &addition);
    bool is_clang = addition.example->tool == TOOL_CLANG;
    remedy_foreach (remedy, writer->project->remedies, writer->set)
        is_clang = remedy->compiler ? text_equal(remedy->compiler, "clang") : is_clang;
    vec_push(&writer->actions, "make a profile-guided build");
    strbuf_printf(&writer->details,
                  "\nAdd -fprofile-generate to %s and to the link, and run the program once. %s"
                  "\nIt was trained on the input that it was timed on; others may gain less.",
                  flags_of(writer, &addition),
                  is_clang ? "Run llvm-profdata merge -o default.profdata *.profraw, and build "
                             "again with -fprofile-use in place of that flag."
                           : "Build again with -fprofile-use -fprofile-correction in its place.");
}

static void add_environment(struct writer *writer)
{
    AUTO_VEC struct string_vec env = { 0 };
    remedy_foreach (remedy, writer->project->remedies, writer->set)
        remedy_set_environment(remedy, &env, writer->arena);
    if (env.count)
        vec_push(&writer->actions,
                 arena_printf(writer->arena, "run it with %s", words_join(&env, writer->arena)));
}

static void add_patch(struct writer *writer, const struct remedy *remedy)
{
    const char *name = remedy->patch_name;
    vec_push(&writer->actions,
             name ? arena_printf(writer->arena, "apply %s", name)
                  : arena_printf(writer->arena, "edit it to have %s", remedy->title));
    if (name && remedy->is_edit)
        strbuf_printf(&writer->details, "\nThat has %s. Read it, then: patch -p1 < %s",
                      remedy->title,
                      words_join(&(struct string_vec){ &name, .count = 1 }, writer->arena));
}

const char *project_instructions(const struct project *project, remedy_set set)
{
    struct writer writer = { project, &project->scratch->arena, .set = set };
    struct arena *arena = writer.arena;
    remedy_foreach (remedy, project->remedies, set) {
        if (remedy->patch)
            add_patch(&writer, remedy);
        if (remedy->command)
            vec_push(&writer.actions, arena_printf(arena, "run %s", remedy->command));
        if (remedy->compiler)
            add_compiler(&writer, remedy->compiler);
    }
    add_flags(&writer, false);
    add_flags(&writer, true);
    remedy_foreach (remedy, project->remedies, set) {
        if (remedy->link_flags.count)
            vec_push(&writer.actions, arena_printf(arena, "add %s to the link",
                                                   words_join(&remedy->link_flags, arena)));
        if (remedy->is_guided)
            add_guidance(&writer);
    }
    add_environment(&writer);
    const char *text = arena_printf(arena, "%s.%s", joined(&writer, &writer.actions, "", "; "),
                                    strbuf_text(&writer.details));
    vec_deinit(&writer.actions);
    strbuf_deinit(&writer.details);
    return text;
}
