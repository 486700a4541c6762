#include "try/shadow.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "try/files.h"

// A home folder may hold millions.
#define MOST_ENTRIES 20000

// A larger file is a stand-in until it is written, named in the command, or listed.
#define LARGEST_COPY (8 * MIB)
#define MOST_NOTICED_BYTES (1024 * MIB)

const char *shadow_path(struct shadow *shadow, const char *path)
{
    return arena_printf(&shadow->arena, "%s%s", shadow->prefix, text_equal(path, "/") ? "" : path);
}

const char *shadow_original(const struct shadow *shadow, const char *shadowed)
{
    if (!path_is_within(shadowed, shadow->prefix))
        return NULL;
    const char *rest = shadowed + strlen(shadow->prefix);
    return rest[0] ? rest : "/";
}

bool shadow_is_stand_in(const struct shadow *shadow, const char *shadowed)
{
    AUTO_FREE char *target = link_target(shadowed);
    return target && text_equal(target, shadow_original(shadow, shadowed));
}

static struct error *make_link(const char *target, const char *path)
{
    return symlink(target, path) < 0 ? error_errno("cannot create %s", path) : NULL;
}

// The user's own link must lead to the shadow's copy of whatever has one.
static struct error *copy_link(struct shadow *shadow, const char *path, const char *shadowed)
{
    AUTO_FREE char *target = link_target(path);
    bool is_inward = target && target[0] == '/' && path_is_within(target, shadow->root);
    return make_link(is_inward ? shadow_path(shadow, target) : target ?: path, shadowed);
}

// Gives a folder a stand-in too, and adds it to `folders`.
static struct error *add_entry(struct shadow *shadow, const char *path, struct string_vec *folders)
{
    const char *shadowed = shadow_path(shadow, path);
    struct stat status;
    if (text_equal(path, shadow->scratch) || lstat(path, &status) < 0)
        return NULL;
    shadow->entries_left -= shadow->entries_left > 0;
    if (S_ISLNK(status.st_mode))
        return copy_link(shadow, path, shadowed);
    bool is_wanted = path_is_within(path, shadow->root) && access(path, R_OK) == 0;
    size_t size = MAX((size_t)status.st_size, 1);
    if (is_wanted && S_ISREG(status.st_mode) && size <= MIN(shadow->bytes_left, LARGEST_COPY)) {
        shadow->bytes_left -= size;
        return file_copy(path, shadowed);
    }
    if (is_wanted && S_ISDIR(status.st_mode) && !text_equal(path_base(path), ".git"))
        vec_push(folders, path);
    return make_link(path, shadowed);
}

static struct error *add_folder(struct shadow *shadow, const char *path, struct string_vec *folders)
{
    const char *shadowed = shadow_path(shadow, path);
    unlink(shadowed);
    if (mkdir(shadowed, 0755) < 0)
        return error_errno("cannot create %s", shadowed);
    AUTO_VEC struct string_vec names = { 0 };
    folder_list(path, &shadow->arena, &names);
    const char *folder = text_equal(path, "/") ? "" : path;
    vec_foreach (name, &names)
        TRY(add_entry(shadow, arena_printf(&shadow->arena, "%s/%s", folder, *name), folders));
    return NULL;
}

// Breadth first, so that what stays a stand-in lies deep.
static struct error *add_folders(struct shadow *shadow, struct string_vec *folders)
{
    for (size_t i = 0; i < folders->count && (!i || shadow->entries_left); i++)
        TRY(add_folder(shadow, folders->items[i], folders));
    return NULL;
}

struct error *shadow_own(struct shadow *shadow, const char *path)
{
    TRY(shadow_open_way(shadow, path));
    const char *shadowed = shadow_path(shadow, path);
    struct stat status;
    if (!shadow_is_stand_in(shadow, shadowed) || stat(path, &status) < 0)
        return NULL;
    AUTO_VEC struct string_vec folders = { 0 };
    if (S_ISDIR(status.st_mode))
        return add_folder(shadow, path, &folders);
    if (!S_ISREG(status.st_mode))
        return NULL;
    unlink(shadowed);
    return file_copy(path, shadowed);
}

struct error *shadow_disguise(struct shadow *shadow, const char *path)
{
    TRY(shadow_open_way(shadow, path));
    struct stat status;
    if (!shadow_is_stand_in(shadow, shadow_path(shadow, path)) || stat(path, &status) < 0 ||
        access(path, R_OK) < 0)
        return NULL;
    if (shadow->noticed_bytes + (size_t)status.st_size > MOST_NOTICED_BYTES) {
        shadow->noticed_link = shadow->noticed_link ?: arena_strdup(&shadow->arena, path);
        return NULL;
    }
    shadow->noticed_bytes += (size_t)status.st_size;
    return shadow_own(shadow, path);
}

struct error *shadow_disguise_entries(struct shadow *shadow, const char *folder)
{
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec names = { 0 };
    folder_list(shadow_path(shadow, folder), &arena, &names);
    vec_foreach (name, &names) {
        AUTO_FREE char *path = path_resolve(folder, *name);
        AUTO_FREE char *shadowed = xasprintf("%s%s", shadow->prefix, path);
        if (shadow_is_stand_in(shadow, shadowed))
            TRY(shadow_disguise(shadow, path));
    }
    return NULL;
}

struct error *shadow_open_way(struct shadow *shadow, const char *path)
{
    if (text_equal(path, "/"))
        return NULL;
    AUTO_FREE char *folder = path_folder(path);
    TRY(shadow_own(shadow, folder));
    // A folder that may be passed through but not listed has no stand-ins yet.
    if (access(folder, R_OK) < 0 && errno == EACCES && entry_exists(path))
        return symlink(path, shadow_path(shadow, path)) < 0 && errno != EEXIST
                   ? error_errno("cannot create %s", shadow_path(shadow, path))
                   : NULL;
    return NULL;
}

struct error *shadow_init(struct shadow *shadow, const char *scratch, const char *name,
                          const char *root, size_t copy_bytes)
{
    *shadow = (struct shadow){ .root = root, .scratch = scratch, .bytes_left = copy_bytes };
    shadow->prefix = arena_printf(&shadow->arena, "%s/%s", scratch, name);
    AUTO_VEC struct string_vec folders = { 0 };
    if (!text_equal(root, "/")) {
        TRY(add_folder(shadow, "/", &folders));
        TRY(shadow_open_way(shadow, root));
    }
    folders.count = 0;
    vec_push(&folders, root);
    shadow->entries_left = MOST_ENTRIES;
    return add_folders(shadow, &folders);
}

void shadow_deinit(struct shadow *shadow)
{
    arena_deinit(&shadow->arena);
}

// What lies behind a link is the user's, and must never be removed.
static struct error *clear(struct shadow *shadow, const char *path)
{
    TRY(shadow_open_way(shadow, path));
    AUTO_FREE char *place = path_locate(shadow_path(shadow, path));
    if (place && !path_is_within(place, shadow->prefix))
        return error_new("%s lies behind a link that leads out of the scratch copy", path);
    if (place)
        tree_remove(place);
    return NULL;
}

struct error *shadow_restore(struct shadow *shadow, const char *path)
{
    TRY(clear(shadow, path));
    AUTO_VEC struct string_vec folders = { 0 };
    shadow->entries_left = MOST_ENTRIES;
    shadow->bytes_left = MAX(shadow->bytes_left, 8 * LARGEST_COPY);
    TRY(add_entry(shadow, path, &folders));
    TRY(add_folders(shadow, &folders));
    return shadow_own(shadow, path);
}

static void make_folders(const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    if (!entry_exists(folder))
        make_folders(folder);
    mkdir(folder, 0755);
}

struct error *shadow_install(struct shadow *shadow, const char *path, const char *file)
{
    TRY(clear(shadow, path));
    const char *shadowed = shadow_path(shadow, path);
    make_folders(shadowed);
    if (entry_exists(file) && link(file, shadowed) < 0)
        return error_errno("cannot create %s", shadowed);
    return NULL;
}

static bool may_begin_path(const char *text, const char *at)
{
    const char *letter = text + (text[0] == '-');
    while (letter > text && letter < at && isalpha((unsigned char)*letter))
        letter++;
    return *at == '/' && (letter == at || strchr("=,:@ '\"", at[-1]));
}

static bool names_one_of(const char *text, const struct string_vec *folders)
{
    vec_foreach (folder, folders) {
        if (text_starts_with(text, *folder) && strchr("/=,: '\"", text[strlen(*folder)]) &&
            !text_equal(*folder, "/"))
            return true;
    }
    return false;
}

const char *shadow_rewrite(struct shadow *shadow, const char *text,
                           const struct string_vec *folders)
{
    AUTO(strbuf_deinit) struct strbuf result = { 0 };
    for (const char *at = text; *at; at++) {
        if (may_begin_path(text, at) && names_one_of(at, folders) &&
            !text_starts_with(at, shadow->scratch))
            strbuf_puts(&result, shadow->prefix);
        strbuf_putc(&result, *at);
    }
    return result.count == strlen(text) ? text : arena_strdup(&shadow->arena, strbuf_text(&result));
}
