#include "try/patch.h"

#include "base/file.h"
#include "base/text.h"
#include "try/files.h"
#include "try/guard.h"
#include "try/step_command.h"
#include "try/words.h"

#define PATCH_SECONDS 30

// patch refuses to change a link, and so a stand-in. A name may end at a space, or hold one.
static struct error *own_named_file(struct shadow *shadow, const char *name, bool *exists)
{
    for (const char *ends = " \t\""; ends[1]; ends++) {
        AUTO_FREE char *relative = xstrndup(name, strcspn(name, ends));
        AUTO_FREE char *path = path_resolve(shadow->root, relative);
        if (!*relative || !path_is_within(path, shadow->root))
            continue;
        *exists |= entry_exists(path);
        TRY(shadow_own(shadow, path));
    }
    return NULL;
}

// `git diff` puts a folder before each name, and `diff -u old.c new.c` puts none.
static struct error *own_named_files(struct shadow *shadow, const char *patch, bool *has_prefix)
{
    static const char *const headings[] = { "--- *", "+++ *", "\\*\\*\\* *" };
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    AUTO_VEC struct string_vec lines = { 0 };
    TRY(file_read(patch, LARGEST_PATCH, &contents));
    text_split_lines(&contents, &lines);
    bool exists_whole = false, exists_stripped = false;
    vec_foreach (line, &lines) {
        if (!text_matches_any(*line, headings, ARRAY_SIZE(headings)))
            continue;
        const char *name = strchr(*line, ' ') + 1;
        TRY(own_named_file(shadow, name, &exists_whole));
        if (strchr(name, '/'))
            TRY(own_named_file(shadow, strchr(name, '/') + 1, &exists_stripped));
    }
    *has_prefix = exists_stripped || !exists_whole;
    return NULL;
}

static struct error *apply(struct project *project, struct variant *variant, const char *patch)
{
    struct scratch *scratch = project->scratch;
    struct shadow *shadow = &variant->shadow;
    bool has_prefix;
    TRY(own_named_files(shadow, patch, &has_prefix));
    const char *strip = has_prefix ? "-p1" : "-p0";
    const char *words[] = {
        "patch", strip, "--forward", "--batch", "--no-backup-if-mismatch", "--reject-file=-"
    };
    AUTO_VEC struct string_vec env = { 0 };
    variant_environment(project, variant, &scratch->env, scratch->root, &env);
    AUTO(guard_deinit) struct guard guard = { shadow, .area = scratch->root };
    struct launch launch = {
        .argv = &(struct string_vec){ words, .count = ARRAY_SIZE(words) },
        .env = &env,
        .folder = shadow_path(shadow, scratch->root),
        .input = patch,
        .output = scratch_file(scratch, "patch.log"),
        .handler = guard_judge,
        .context = &guard,
    };
    struct outcome outcome;
    TRY(launcher_run(scratch->launcher, &launch, scratch_deadline_in(scratch, PATCH_SECONDS),
                     &outcome));
    if (outcome.status)
        variant_fail(variant, launch.output,
                     "the patch does not apply. It must name files from the current folder, and "
                     "start from them as they are now; git diff and diff -u make such a one");
    vec_foreach (path, &guard.written.strings) {
        if (!files_equal(*path, shadow_path(shadow, *path)))
            words_add(&variant->patched, arena_strdup(&shadow->arena, *path));
    }
    return NULL;
}

bool paths_meet(const struct strset *set, const struct string_vec *paths)
{
    vec_foreach (path, paths) {
        if (strset_find(set, *path) != HASH_ABSENT)
            return true;
    }
    return false;
}

bool patch_affects(const struct variant *variant, const struct step *step)
{
    // Cargo may have had nothing to do, and so read nothing.
    return variant->patched.count &&
           (step->tool == TOOL_CARGO || paths_meet(&step->read, &variant->patched));
}

static bool is_read_by_steps(const struct build *build, const char *path)
{
    vec_foreach (step, &build->steps) {
        if (step->tool == TOOL_CARGO || strset_find(&step->read, path) != HASH_ABSENT)
            return true;
    }
    return false;
}

// A file that a step reads too is a source, which ccache or make also looked at. A new source may
// be found by a wildcard.
static bool steers_build(const struct build *build, const char *path)
{
    static const char *const sources[] = { "*.[cCfF]", "*.c[cpx]*", "*.[fF][09][0358]" };
    return build->command && !is_read_by_steps(build, path) &&
           (strset_find(&build->read, path) != HASH_ABSENT ||
            strset_find(&build->unrelated, path) != HASH_ABSENT ||
            (!entry_exists(path) && text_matches_any(path, sources, ARRAY_SIZE(sources))));
}

bool patch_needs_whole_build(const struct project *project, const struct variant *variant)
{
    vec_foreach (path, &variant->patched) {
        if (steers_build(&project->build, *path))
            return true;
    }
    return false;
}

// A part of a patch that is left out would go unnoticed beside one that takes effect.
static void check_configuration(const struct project *project, struct variant *variant)
{
    static const char *const names[] = { "CMakeLists.txt", "*.cmake",    "meson.build", "configure",
                                         "configure.ac",   "Makefile.*", "*.h.in" };
    const struct build *build = &project->build;
    vec_foreach (path, &variant->patched) {
        if (build->command && text_matches_any(path_base(*path), names, ARRAY_SIZE(names)) &&
            !steers_build(build, *path) && !is_read_by_steps(build, *path))
            variant_fail(variant, NULL,
                         "the patch changes %s, which the build does not read. " CONFIGURING_ADVICE,
                         path_base(*path));
    }
}

static void check_whole_build(const struct project *project, struct variant *variant)
{
    remedy_foreach (remedy, project->remedies, variant->remedies) {
        if (!remedy->patch)
            variant_fail(variant, NULL,
                         "the patch changes how the program is built, so %s cannot be added to "
                         "it. Put that in the patch too",
                         remedy->name);
    }
}

static void check_takes_effect(const struct project *project, struct variant *variant)
{
    check_configuration(project, variant);
    if (patch_needs_whole_build(project, variant)) {
        check_whole_build(project, variant);
        return;
    }
    bool matters = paths_meet(&project->run_reads, &variant->patched);
    vec_foreach (step, &project->build.steps)
        matters |= patch_affects(variant, step);
    if (!matters)
        variant_fail(variant, NULL, "the patch changes %s, which %s",
                     path_base(variant->patched.items[0]),
                     project->build.command
                         ? "neither the build nor the program reads"
                         : "the program does not read. For a source file, say how the program is "
                           "built, with --build");
}

struct error *variant_patch(struct project *project, struct variant *variant)
{
    remedy_foreach (remedy, project->remedies, variant->remedies) {
        if (!remedy->patch)
            continue;
        TRY(apply(project, variant, remedy->patch));
        if (!variant->patched.count)
            variant_fail(variant, NULL, "the patch changes no file");
    }
    if (variant->patched.count)
        check_takes_effect(project, variant);
    return NULL;
}
