#include "try/scratch.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "try/files.h"
#include "try/words.h"

static struct error *find_root(struct scratch *scratch)
{
    AUTO_FREE char *root = getcwd(NULL, 0);
    if (!root)
        return error_errno("cannot find the current folder");
    scratch->root = arena_strdup(&scratch->arena, root);
    vec_push(&scratch->root_names, scratch->root);
    const char *logical = text_from_environment("PWD");
    AUTO_FREE char *real = logical ? realpath(logical, NULL) : NULL;
    if (text_equal(real, root))
        words_add(&scratch->root_names, logical);
    return NULL;
}

struct error *scratch_init(struct scratch *scratch, double budget)
{
    scratch->deadline = clock_now() + (uint64_t)(budget * (double)NS_PER_S);
    TRY(find_root(scratch));
    TRY(launcher_create(&scratch->launcher));
    for (char **setting = environ; *setting; setting++)
        vec_push(&scratch->env, *setting);

    const char *parent = text_from_environment("TMPDIR") ?: "/tmp";
    AUTO_FREE char *real = realpath(parent, NULL);
    char *path = arena_printf(&scratch->arena, "%s/payoff-try.XXXXXX", real ?: parent);
    if (!mkdtemp(path))
        return error_advise(error_errno("cannot make a scratch folder in %s", parent),
                            "Set TMPDIR to a folder that you can write to");
    scratch->path = path;
    const char *tmp = scratch_file(scratch, "tmp");
    scratch->tmp_setting = arena_printf(&scratch->arena, "TMPDIR=%s", tmp);
    return mkdir(tmp, 0700) < 0 ? error_errno("cannot create %s", tmp) : NULL;
}

void scratch_deinit(struct scratch *scratch)
{
    while (scratch->launcher && launcher_count(scratch->launcher))
        launcher_wait(scratch->launcher, 0);
    if (scratch->path)
        tree_remove(scratch->path);
    // Only now may a second Ctrl-C end payoff.
    if (scratch->launcher)
        launcher_destroy(scratch->launcher);
    vec_deinit(&scratch->root_names);
    vec_deinit(&scratch->env);
    strset_deinit(&scratch->notes);
    arena_deinit(&scratch->arena);
}

const char *scratch_file(struct scratch *scratch, const char *format, ...)
{
    AUTO_FREE char *name = FORMATTED(format);
    const char *path = arena_printf(&scratch->arena, "%s/%s", scratch->path, name);
    tree_remove(path);
    return path;
}

double scratch_seconds_left(struct scratch *scratch)
{
    uint64_t now = clock_now();
    bool is_over = now >= scratch->deadline || launcher_is_interrupted(scratch->launcher);
    return is_over ? 0 : ns_to_seconds(scratch->deadline - now);
}

uint64_t scratch_deadline_in(const struct scratch *scratch, double seconds)
{
    return MIN(scratch->deadline, clock_now() + (uint64_t)(seconds * (double)NS_PER_S));
}
