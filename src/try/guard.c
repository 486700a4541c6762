#include "try/guard.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "try/files.h"

#define MOST_LINKS 40

void guard_deinit(struct guard *guard)
{
    vec_foreach (path, &guard->temporaries.strings)
        tree_remove(*path);
    strset_deinit(&guard->written);
    strset_deinit(&guard->temporaries);
    strset_deinit(&guard->read);
    strset_deinit(&guard->cleared);
    error_destroy(guard->trespass);
}

static int fail(struct guard *guard, struct error *error)
{
    if (guard->trespass)
        error_destroy(error);
    else
        guard->trespass = error;
    return EROFS;
}

static int refuse(struct guard *guard, const char *path)
{
    // Programs do without these when they cannot be written.
    static const char *const caches[] = { "*/__pycache__*", "*/.cache", "*/.cache/*",
                                          "/tmp/hsperfdata_*" };
    if (text_matches_any(path, caches, ARRAY_SIZE(caches)))
        return EROFS;
    return fail(guard, error_new("it tried to write to %s, which payoff refused",
                                 shadow_original(guard->shadow, path) ?: path));
}

static bool is_temporary(struct guard *guard, const char *path)
{
    vec_foreach (made, &guard->temporaries.strings) {
        if (path_is_within(path, *made))
            return true;
    }
    AUTO_FREE char *folder = path_folder(path);
    bool is_shared = text_equal(folder, "/tmp") || text_equal(folder, "/var/tmp") ||
                     text_equal(folder, "/dev/shm");
    if (!is_shared || entry_exists(path))
        return false;
    strset_add(&guard->temporaries, path, NULL);
    return true;
}

static int judge_in_shadow(struct guard *guard, const char *place, const char *original)
{
    if (!path_is_within(original, guard->area))
        return refuse(guard, place);
    struct error *error = shadow_own(guard->shadow, original);
    if (error)
        return fail(guard, error);
    strset_add(&guard->written, original, NULL);
    return 0;
}

static int judge_place(struct guard *guard, const char *place)
{
    const char *original = shadow_original(guard->shadow, place);
    if (original)
        return judge_in_shadow(guard, place, original);
    bool is_free = path_is_within(place, guard->shadow->scratch) ||
                   path_is_within(place, "/proc") ||
                   (guard->open_folder && path_is_within(place, guard->open_folder));
    return is_free || is_temporary(guard, place) ? 0 : refuse(guard, place);
}

// A path through the stand-in of a folder would lead to the user's own.
static void open_way(struct guard *guard, const char *path)
{
    AUTO_FREE char *tidy = path_resolve(NULL, path);
    const char *original = shadow_original(guard->shadow, tidy);
    if (original && path_is_within(original, guard->area))
        succeeded(shadow_open_way(guard->shadow, original));
}

static int judge_path(struct guard *guard, const char *given, bool follows_links)
{
    AUTO_FREE char *path = xstrdup(given);
    for (int links = 0; links < MOST_LINKS; links++) {
        open_way(guard, path);
        AUTO_FREE char *place = path_locate(path);
        if (!place)
            return errno;
        AUTO_FREE char *target = link_target(place);
        if (!target || !follows_links || shadow_is_stand_in(guard->shadow, place))
            return judge_place(guard, place);
        AUTO_FREE char *folder = path_folder(place);
        free(path);
        path = target[0] == '/' ? take(&target) : xasprintf("%s/%s", folder, target);
    }
    return ELOOP;
}

// Nothing lasting is changed by opening a device or a pipe, or through a file with no name.
static bool keeps_nothing(const struct file_call *call)
{
    struct stat status;
    if (stat(call->path, &status) < 0)
        return false;
    bool is_stream =
        S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
    return !status.st_nlink || (is_stream && call->is_open);
}

static int note_read(struct guard *guard, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    bool is_new = false;
    if (real)
        strset_add(&guard->read, real, &is_new);
    const char *original = is_new ? shadow_original(guard->shadow, real) : NULL;
    struct error *error = original ? shadow_disguise_entries(guard->shadow, original) : NULL;
    return error ? fail(guard, error) : 0;
}

// The program waits meanwhile, and some open one file thousands of times.
static int judge_write(struct guard *guard, const struct file_call *call)
{
    if (strset_find(&guard->cleared, call->path) != HASH_ABSENT)
        return 0;
    // Opening a folder to write fails, or with O_TMPFILE makes a file with no name.
    struct stat status;
    if ((call->is_open && stat(call->path, &status) == 0 && S_ISDIR(status.st_mode)) ||
        keeps_nothing(call))
        return 0;
    int errnum = judge_path(guard, call->path, true);
    if (!errnum && path_is_within(call->path, guard->shadow->prefix))
        strset_add(&guard->cleared, call->path, NULL);
    return errnum;
}

// An unnamed file becomes named by a link from /proc.
static int judge_rename(struct guard *guard, const struct file_call *call)
{
    bool is_descriptor = text_starts_with(call->path, "/proc/");
    int errnum =
        is_descriptor && keeps_nothing(call) ? 0 : judge_path(guard, call->path, is_descriptor);
    return errnum ?: judge_path(guard, call->new_path, false);
}

int guard_judge(void *context, const struct file_call *call)
{
    struct guard *guard = context;
    if (call->action == FILE_CREATE || call->action == FILE_ENTRY || call->action == FILE_RENAME) {
        strset_deinit(&guard->cleared);
        guard->cleared = (struct strset){ 0 };
    }
    switch (call->action) {
    case FILE_READ:
    case FILE_EXEC:
        return note_read(guard, call->path);
    case FILE_WRITE:
        return judge_write(guard, call);
    case FILE_CREATE:
        // mkdir -p asks for every folder on the way, and must hear that it exists.
        return entry_exists(call->path) ? EEXIST : judge_path(guard, call->path, false);
    case FILE_ENTRY:
        return entry_exists(call->path) ? judge_path(guard, call->path, false) : ENOENT;
    case FILE_RENAME:
        return judge_rename(guard, call);
    case FILE_OPAQUE:
        break;
    }
    kill(call->tid, SIGKILL);
    return fail(guard, error_new("payoff cannot see which files it writes, because it is a 32-bit "
                                 "program or may not be inspected (kernel.yama.ptrace_scope must "
                                 "be 0 or 1)"));
}
