#include "try/patch.h"

#include "base/file.h"
#include "base/text.h"
#include "try/files.h"
#include "try/guard.h"
#include "try/step_command.h"
#include "try/words.h"

#define LARGEST_PATCH (64 * MIB)
#define PATCH_SECONDS 30

// patch refuses to change a link, and so a stand-in.
static struct error *own_named_files(struct shadow *shadow, const char *patch)
{
    static const char *const headings[] = { "--- */*", "+++ */*", "\\*\\*\\* */*" };
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    AUTO_VEC struct string_vec lines = { 0 };
    TRY(file_read(patch, LARGEST_PATCH, &contents));
    text_split_lines(&contents, &lines);
    vec_foreach (line, &lines) {
        if (!text_matches_any(*line, headings, ARRAY_SIZE(headings)))
            continue;
        const char *name = strchr(*line, '/') + 1;
        for (const char *ends = " \t\""; ends[1]; ends++) {
            AUTO_FREE char *relative = xstrndup(name, strcspn(name, ends));
            AUTO_FREE char *path = path_resolve(shadow->root, relative);
            if (path_is_within(path, shadow->root))
                TRY(shadow_own(shadow, path));
        }
    }
    return NULL;
}

static struct error *apply(struct project *project, struct variant *variant, const char *patch)
{
    struct scratch *scratch = project->scratch;
    struct shadow *shadow = &variant->shadow;
    TRY(own_named_files(shadow, patch));
    const char *words[] = {
        "patch", "-p1", "--forward", "--batch", "--no-backup-if-mismatch", "--reject-file=-"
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
                     "the patch does not apply. It must apply with patch -p1 in the current "
                     "folder, to the files as they are without it; git diff makes such a one");
    vec_foreach (path, &guard.written.strings) {
        if (!files_equal(*path, shadow_path(shadow, *path)))
            words_add(&variant->patched, arena_strdup(&shadow->arena, *path));
    }
    return NULL;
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
    return NULL;
}
