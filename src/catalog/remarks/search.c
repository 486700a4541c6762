#include "catalog/remarks/search.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "catalog/remarks/records.h"

#define MOST_ENTRIES 20000
#define TIME_LIMIT (100 * NS_PER_MS)

DEFINE_AUTO_PTR(DIR, closedir)

void record_search_deinit(struct record_search *search)
{
    vec_deinit(&search->files);
    strset_deinit(&search->folders);
}

static void consider(struct record_search *search, const char *folder, const struct dirent *entry)
{
    bool is_record = text_ends_with(entry->d_name, GCC_RECORD_SUFFIX) ||
                     text_ends_with(entry->d_name, LLVM_RECORD_SUFFIX);
    if (!is_record && entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
        return;
    AUTO_FREE char *path = path_resolve(folder, entry->d_name);
    struct stat status;
    if (entry->d_type == DT_DIR || (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))) {
        strset_add(&search->folders, path, NULL);
    } else if (is_record && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        int64_t modified = (int64_t)timespec_to_ns(status.st_mtim);
        vec_push(&search->files,
                 (struct record_file){ arena_strdup(&search->folders.arena, path), modified });
    }
}

static int newest_first(const void *left, const void *right)
{
    const struct record_file *a = left;
    const struct record_file *b = right;
    return COMPARE(b->modified, a->modified) ?: strcmp(a->path, b->path);
}

void record_search_run(struct record_search *search, const struct string_vec *folders)
{
    vec_foreach (folder, folders)
        strset_add(&search->folders, *folder, NULL);
    uint64_t deadline = clock_now() + TIME_LIMIT;
    size_t seen = 0;
    for (size_t next = 0; next < search->folders.strings.count && seen < MOST_ENTRIES; next++) {
        if (next >= folders->count && clock_now() > deadline)
            break;
        const char *folder = search->folders.strings.items[next];
        AUTO_PTR(closedir) DIR *entries = opendir(folder);
        for (struct dirent *entry; entries && seen++ < MOST_ENTRIES && (entry = readdir(entries));)
            if (entry->d_name[0] != '.' || text_equal(entry->d_name, ".libs"))
                consider(search, folder, entry);
    }
    vec_sort(&search->files, newest_first);
}
