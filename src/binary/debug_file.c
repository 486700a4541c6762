#include "binary/debug_file.h"

#include <dlfcn.h>
#include <errno.h>
#include <zlib.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/dwarf_sup.h"
#include "binary/layout.h"

struct search {
    const char *build_id; // or NULL
    bool has_checksum;
    uint32_t checksum;
    struct string_vec roots;
    struct string_vec paths; // to try, in order
    struct error *rejected;
    struct arena arena;
};

static void search_init(struct search *search, const char *build_id)
{
    *search = (struct search){ .build_id = build_id };
    char *roots =
        arena_printf(&search->arena, "%s:/usr/lib/debug", getenv(DEBUG_PATH_VARIABLE) ?: "");
    char *rest = NULL;
    for (char *root = strtok_r(roots, ":", &rest); root; root = strtok_r(NULL, ":", &rest))
        vec_push(&search->roots, root);
    if (!build_id || strlen(build_id) <= 2)
        return;
    vec_foreach (root, &search->roots) {
        vec_push(&search->paths, arena_printf(&search->arena, "%s/.build-id/%.2s/%s.debug", *root,
                                              build_id, build_id + 2));
    }
}

static void search_deinit(struct search *search)
{
    vec_deinit(&search->roots);
    vec_deinit(&search->paths);
    error_destroy(search->rejected);
    arena_deinit(&search->arena);
}

static bool is_same_build(const struct search *search, const struct image *candidate)
{
    struct sup_link link;
    if (sup_link_read(candidate, &link) && link.is_supplement) {
        AUTO_FREE char *checksum = build_id_text(link.checksum.base, link.checksum.size);
        return text_equal(search->build_id, checksum);
    }
    if (search->build_id && image_build_id(candidate))
        return text_equal(search->build_id, image_build_id(candidate));
    const struct layout *layout = image_layout(candidate);
    return search->has_checksum && crc32_z(0, layout->bytes, layout->size) == search->checksum;
}

static struct image *try_path(struct search *search, const char *path)
{
    AUTO_PTR(image_destroy) struct image *candidate = NULL;
    AUTO_PTR(error_destroy) struct error *error = image_open_debug(path, &candidate);
    if (!error && !is_same_build(search, candidate))
        error = error_new("%s is from another build", path);
    if (!error)
        return take(&candidate);
    if (error->errnum != ENOENT && error->errnum != ENOTDIR && !search->rejected)
        search->rejected = take(&error);
    return NULL;
}

// Where debuginfod's clients keep what they have fetched. The caller frees it.
static char *cached_path(const char *build_id)
{
    const char *folder = text_from_environment("DEBUGINFOD_CACHE_PATH");
    if (folder)
        return xasprintf("%s/%s/debuginfo", folder, build_id);
    const char *cache = text_from_environment("XDG_CACHE_HOME");
    return xasprintf("%s%s/debuginfod_client/%s/debuginfo", cache ?: getenv("HOME") ?: "",
                     cache ? "" : "/.cache", build_id);
}

// The path of the file in debuginfod's cache, or NULL. The caller frees it.
static char *download(const char *build_id)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!build_id || !servers || !servers[0])
        return NULL;
    // Never closed: it brings in libraries that cannot be unloaded safely.
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library)
        return cached_path(build_id);
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void *client = begin && end && find ? begin() : NULL;
    if (!client)
        return NULL;
    char *path = NULL;
    AUTO_FD int fd = find(client, build_id, 0, &path);
    end(client);
    return fd >= 0 ? path : NULL;
}

static struct image *search_run(struct search *search, enum debug_search where)
{
    vec_foreach (path, &search->paths) {
        struct image *found = try_path(search, *path);
        if (found)
            return found;
    }
    AUTO_FREE char *path = where == SEARCH_DISK_AND_SERVERS ? download(search->build_id) : NULL;
    return path ? try_path(search, path) : NULL;
}

// Links are relative to the file itself, and not to a symbolic link that led to it.
static char *real_folder(const struct image *image)
{
    AUTO_FREE char *real = realpath(image_path(image), NULL);
    return path_folder(real ?: image_path(image));
}

static void add_debuglink_paths(struct search *search, const struct image *image)
{
    const struct section *link = image_section(image, ".gnu_debuglink");
    if (!link)
        return;
    struct cursor cursor = cursor_over(link->bytes, link->size);
    const char *name = cursor_string(&cursor);
    cursor_take(&cursor, -cursor.offset % 4);
    search->checksum = cursor_u32(&cursor);
    search->has_checksum = !cursor.failed;
    if (cursor.failed)
        return;

    AUTO_FREE char *folder = real_folder(image);
    if (!text_equal(name, path_base(image_path(image))))
        vec_push(&search->paths, arena_printf(&search->arena, "%s/%s", folder, name));
    vec_push(&search->paths, arena_printf(&search->arena, "%s/.debug/%s", folder, name));
    vec_foreach (root, &search->roots)
        vec_push(&search->paths, arena_printf(&search->arena, "%s%s/%s", *root, folder, name));
}

struct image *debug_file_find(const struct image *image, enum debug_search where,
                              struct error **rejected)
{
    AUTO(search_deinit) struct search search;
    search_init(&search, image_build_id(image));
    add_debuglink_paths(&search, image);
    struct image *found = search_run(&search, where);
    if (!found && rejected)
        *rejected = take(&search.rejected);
    return found;
}

// GNU's link says the same as DWARF 5's, with a build id for the checksum.
static bool read_shared_link(const struct image *holder, struct sup_link *link)
{
    const struct section *section = image_section(holder, ".gnu_debugaltlink");
    if (!section)
        return sup_link_read(holder, link) && !link->is_supplement;
    struct cursor cursor = cursor_over(section->bytes, section->size);
    link->path = cursor_string(&cursor);
    size_t size = cursor_left(&cursor);
    link->checksum = cursor_over(cursor_take(&cursor, size), size);
    return true;
}

struct error *debug_file_find_shared(const struct image *holder, struct image **result)
{
    *result = NULL;
    struct sup_link link;
    if (!read_shared_link(holder, &link))
        return NULL;
    AUTO_FREE char *build_id = build_id_text(link.checksum.base, link.checksum.size);
    AUTO_FREE char *folder = real_folder(holder);
    AUTO_FREE char *path = path_resolve(folder, link.path);

    AUTO(search_deinit) struct search search;
    search_init(&search, build_id);
    vec_push(&search.paths, path);
    *result = search_run(&search, SEARCH_DISK_AND_SERVERS);
    if (*result)
        return NULL;
    return take(&search.rejected) ?: error_new("%s is missing", path);
}
