#include "run/paths.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "run/database.h"
#include "run/empty_run.h"

#define SUFFIX ".payoff"
#define LEAST_FREE_SPACE (256 * KIB)

DEFINE_AUTO_PTR(DIR, closedir)

// A limit on file sizes may be meant for the program, which therefore still runs.
static struct error *try_placeholder(struct run_path *claim, bool *is_taken)
{
    AUTO_PTR(error_destroy) struct error *error = empty_run_create(claim->path);
    claim->is_placeholder = !error;
    *is_taken = error && error->errnum == EEXIST;
    return !error || *is_taken || error->errnum == EFBIG ? NULL : take(&error);
}

// Counting on from the highest keeps the numbers in the order of the runs, when some are deleted.
static unsigned long highest_number(const char *place, const char *stem)
{
    unsigned long highest = 0;
    AUTO_PTR(closedir) DIR *folder = opendir(place);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!text_starts_with(entry->d_name, stem))
            continue;
        char *end;
        unsigned long number = strtoul(entry->d_name + strlen(stem), &end, 10);
        if (text_equal(end, SUFFIX) && number < UINT32_MAX)
            highest = MAX(highest, number);
    }
    return highest;
}

static struct error *claim_next(const char *program, struct run_path *claim)
{
    AUTO_FREE char *stem = xasprintf("%.200s.", path_base(program));
    for (unsigned long number = highest_number(".", stem) + 1;; number++) {
        free(claim->path);
        claim->path = xasprintf("%s%lu" SUFFIX, stem, number);
        bool is_taken;
        TRY(try_placeholder(claim, &is_taken));
        if (!is_taken)
            return NULL;
    }
}

char *run_path_next(const char *folder, const char *program)
{
    AUTO_FREE char *stem = xasprintf("%.200s.", path_base(program));
    return xasprintf("%s%s%lu" SUFFIX, folder, stem, highest_number(folder, stem) + 1);
}

static struct error *claim_named(const char *wanted, struct run_path *claim)
{
    claim->path = xstrdup(wanted);
    bool is_taken;
    TRY(try_placeholder(claim, &is_taken));
    if (!is_taken)
        return NULL;
    struct stat status;
    if (stat(wanted, &status) < 0)
        return error_errno("cannot create %s", wanted);
    bool is_empty = S_ISREG(status.st_mode) && status.st_size == 0;
    if (!is_empty && !database_is_run_file(wanted))
        return error_new("%s exists and is not a run file, so it is left alone", wanted);

    // A symbolic link stays, and leads to the new file.
    char *real = realpath(wanted, NULL);
    struct stat link;
    if (real && lstat(wanted, &link) == 0 && S_ISLNK(link.st_mode)) {
        free(claim->path);
        claim->path = take(&real);
    }
    free(real);
    return access(claim->path, W_OK) < 0 ? error_errno("cannot replace %s", wanted) : NULL;
}

static struct error *check_folder(const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    if (access(folder, W_OK) < 0)
        return error_errno("cannot write in the folder of %s", path);
    struct statvfs disk;
    if (statvfs(folder, &disk) == 0 && disk.f_blocks &&
        disk.f_bfree * disk.f_frsize < LEAST_FREE_SPACE)
        return error_new("cannot write %s: the disk is full", path);
    return NULL;
}

struct error *run_path_claim(const char *wanted, const char *program, struct run_path *claim)
{
    struct error *error = wanted ? claim_named(wanted, claim) : claim_next(program, claim);
    if (!error)
        error = check_folder(claim->path);
    return error_advise(error, "Name another place for the run file with -o FILE");
}

bool run_path_has_results(const struct run_path *claim)
{
    return !empty_run_is_at(claim->path);
}

void run_path_release(struct run_path *claim)
{
    if (claim->is_placeholder && !run_path_has_results(claim))
        unlink(claim->path);
    free(claim->path);
    *claim = (struct run_path){ 0 };
}

struct dated_path {
    const char *path;
    struct timespec modified;
};

static int by_age(const void *left, const void *right)
{
    const struct dated_path *a = left;
    const struct dated_path *b = right;
    if (a->modified.tv_sec != b->modified.tv_sec)
        return COMPARE(a->modified.tv_sec, b->modified.tv_sec);
    if (a->modified.tv_nsec != b->modified.tv_nsec)
        return COMPARE(a->modified.tv_nsec, b->modified.tv_nsec);
    return strverscmp(a->path, b->path);
}

struct error *run_paths_in_folder(const char *folder, struct arena *arena, struct string_vec *paths)
{
    AUTO_PTR(closedir) DIR *entries = opendir(folder);
    if (!entries)
        return error_errno("cannot list %s", folder);
    AUTO_VEC VEC(struct dated_path) found = { 0 };
    const char *slash = text_ends_with(folder, "/") ? "" : "/";
    for (struct dirent *entry; (entry = readdir(entries));) {
        const char *path = text_equal(folder, ".")
                               ? arena_strdup(arena, entry->d_name)
                               : arena_printf(arena, "%s%s%s", folder, slash, entry->d_name);
        struct stat status;
        if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
            text_ends_with(path, RUN_DRAFT_SUFFIX))
            continue;
        // One with the right name is listed even if damaged, so that it is not skipped in silence.
        if (text_ends_with(path, SUFFIX) || database_is_run_file(path))
            vec_push(&found, (struct dated_path){ path, status.st_mtim });
    }
    vec_sort(&found, by_age);
    vec_foreach (file, &found)
        vec_push(paths, file->path);
    return NULL;
}

static struct error *add_folder(const char *folder, struct arena *arena, struct string_vec *paths)
{
    size_t before = paths->count;
    TRY(run_paths_in_folder(folder, arena, paths));
    if (paths->count > before)
        return NULL;
    return error_new("there is no run file in %s. Name one, or make one with: payoff PROGRAM",
                     text_equal(folder, ".") ? "this folder" : folder);
}

struct file_id {
    uint64_t device;
    uint64_t inode;
};

MAP_TYPE(file_set, struct file_id, bool);

// A file that is named twice, as by `run.payoff .`, must not count twice.
static void drop_repeats(struct string_vec *paths)
{
    AUTO(file_set_deinit) struct file_set seen = { 0 };
    size_t kept = 0;
    vec_foreach (path, paths) {
        struct stat status;
        bool is_new = true;
        if (stat(*path, &status) == 0)
            file_set_get(&seen, (struct file_id){ status.st_dev, status.st_ino }, &is_new);
        if (is_new)
            paths->items[kept++] = *path;
    }
    paths->count = kept;
}

bool run_path_names_runs(const char *argument)
{
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec paths = { 0 };
    return text_ends_with(argument, SUFFIX) || database_is_run_file(argument) ||
           (succeeded(run_paths_in_folder(argument, &arena, &paths)) && paths.count);
}

struct error *run_paths_expand(const struct string_vec *arguments, struct arena *arena,
                               struct string_vec *paths)
{
    if (!arguments->count) {
        AUTO_VEC struct string_vec here = { 0 };
        TRY(add_folder(".", arena, &here));
        vec_push(paths, *vec_last(&here));
    }
    vec_foreach (argument, arguments) {
        struct stat status;
        if (stat(*argument, &status) == 0 && S_ISDIR(status.st_mode))
            TRY(add_folder(*argument, arena, paths));
        else
            vec_push(paths, *argument);
    }
    drop_repeats(paths);
    return NULL;
}
