#include "catalog/maps/code_files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/strset.h"
#include "base/text.h"
#include "binary/cfi.h"
#include "catalog/maps/preload_library.h"

#define DELETED_SUFFIX " (deleted)"
#define VDSO_PATH "[vdso]"

// Inode numbers are soon used again, and a file can be overwritten in place.
struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified;
};

MAP_TYPE(identity_map, struct file_identity, const struct code_file *);
MAP_TYPE(path_map, const char *, const struct code_file *);

struct code_files {
    const struct code_archive *archive;
    struct path_map archived; // by an interned description of the mapping
    struct identity_map opened;
    struct path_map missing; // by interned path
    const struct code_file *vdso;
    struct code_file *preloaded;
    VEC(struct code_file *) all;
    struct strset strings;
};

static const struct code_file anonymous = { .origin.kind = CODE_ANONYMOUS };

struct code_files *code_files_create(const struct code_archive *archive)
{
    struct code_files *files = new_object(struct code_files);
    files->archive = archive;
    return files;
}

static void code_file_destroy(struct code_file *file)
{
    if (file->cfi)
        cfi_destroy(file->cfi);
    if (file->image) {
        image_destroy(file->image);
        image_destroy(file->origin.image);
    }
    free(file);
}

void code_files_destroy(struct code_files *files)
{
    vec_foreach (file, &files->all)
        code_file_destroy(*file);
    vec_deinit(&files->all);
    identity_map_deinit(&files->opened);
    path_map_deinit(&files->missing);
    path_map_deinit(&files->archived);
    strset_deinit(&files->strings);
    free(files);
}

// Takes over `image`, or else `problem`, which says why there is none.
static struct code_file *add_file(struct code_files *files, const char *path, struct image *image,
                                  struct error *problem)
{
    struct code_file *file = new_object(struct code_file);
    vec_push(&files->all, file);
    file->origin.kind = CODE_FILE;
    file->origin.path = strset_intern(&files->strings, path);
    if (problem) {
        file->origin.problem = strset_intern(&files->strings, problem->message);
        error_destroy(problem);
        return file;
    }
    file->image = image;
    file->origin.image = image_share(image);
    if (image_is_x86_64(image))
        file->cfi = cfi_create(image);
    return file;
}

static const struct code_file *missing_file(struct code_files *files, const char *path,
                                            const char *reason)
{
    const char *key = strset_intern(&files->strings, path);
    const struct code_file **file = path_map_get(&files->missing, key, NULL);
    if (!*file)
        *file = add_file(files, path, NULL, error_new("cannot read %s: %s", path, reason));
    return *file;
}

// The kernel gives every 64-bit process the same vDSO, so ours will do.
static const struct code_file *find_vdso(struct code_files *files,
                                         const struct code_mapping *mapping)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header || mapping->end <= UINT32_MAX)
        return missing_file(files, VDSO_PATH, "it is not the 64-bit vDSO that payoff has");
    if (!files->vdso) {
        size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
        struct image *image = NULL;
        struct error *problem = image_open_memory(header, size, VDSO_PATH, &image);
        files->vdso = add_file(files, VDSO_PATH, image, problem);
    }
    return files->vdso;
}

static const struct code_file *find_preloaded(struct code_files *files)
{
    if (!files->preloaded) {
        struct image *image = NULL;
        struct preload_library library = preload_library_here();
        struct error *problem =
            image_open_memory(library.bytes, library.size, PRELOAD_MODULE, &image);
        files->preloaded = add_file(files, PRELOAD_MODULE, image, problem);
        files->preloaded->origin.is_payoffs = true;
    }
    return files->preloaded;
}

// A time in the future comes from a file server's clock, and says nothing.
static bool has_changed_since(struct timespec change, uint64_t time)
{
    uint64_t age = clock_read(CLOCK_REALTIME) - timespec_to_ns(change);
    return time && age < clock_now() - time;
}

// Overlayfs and btrfs show one device in a mapping and another to stat(), and overlayfs may put a
// layer's number in the top of the inode's. So it is the path that vouches for the file system.
static bool is_mapped_file(const struct stat *status, const struct code_mapping *mapping)
{
    return S_ISREG(status->st_mode) && (uint32_t)status->st_ino == (uint32_t)mapping->inode &&
           !has_changed_since(status->st_mtim, mapping->time);
}

static struct file_identity identity_of(const struct stat *status)
{
    return (struct file_identity){ status->st_dev, status->st_ino, (uint64_t)status->st_size,
                                   timespec_to_ns(status->st_mtim) };
}

static const struct code_file *load_file(struct code_files *files, int fd, const char *path)
{
    char magic[SELFMAG];
    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return &anonymous;
    struct image *image = NULL;
    struct error *problem = image_open_fd(fd, path, &image);
    return add_file(files, path, image, problem);
}

// The mapped file, if `route` leads to it and it can be read. `path` is its name.
static const struct code_file *open_through(struct code_files *files, const char *route,
                                            const char *path, const struct code_mapping *mapping)
{
    struct stat status;
    if (stat(route, &status) != 0 || !is_mapped_file(&status, mapping))
        return NULL;
    const struct code_file **known = identity_map_find(&files->opened, identity_of(&status));
    if (known)
        return *known;

    AUTO_FD int fd = open(route, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) != 0 || !is_mapped_file(&status, mapping))
        return NULL;
    const struct code_file *file = load_file(files, fd, path);
    if (file != &anonymous)
        *identity_map_get(&files->opened, identity_of(&status), NULL) = file;
    return file;
}

static const struct code_file *open_mapped(struct code_files *files, pid_t pid, const char *path,
                                           const struct code_mapping *mapping)
{
    // The last two lead to a deleted file too. Only a privileged user may follow the last.
    AUTO_FREE char *in_its_root = xasprintf("/proc/%d/root%s", pid, path);
    AUTO_FREE char *executable = xasprintf("/proc/%d/exe", pid);
    AUTO_FREE char *by_address =
        xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
    const char *routes[] = { in_its_root, path, executable, by_address };
    array_foreach (route, routes) {
        const struct code_file *file = open_through(files, *route, path, mapping);
        if (file)
            return file;
    }
    return NULL;
}

// Shared memory has an inode and a path, though it never was in a file system.
static bool is_shared_memory(const char *path)
{
    static const char *const patterns[] = { "/memfd:*", "/dev/zero", "/SYSV*", "/anon_hugepage" };
    return text_matches_any(path, patterns, ARRAY_SIZE(patterns));
}

// Old recordings have no inodes, so the name alone must tell whether there was a file.
static const struct code_file *find_archived(struct code_files *files,
                                             const struct code_mapping *mapping)
{
    const char *path = mapping->path;
    bool is_file = path[0] == '/' && path[1] != '/' && !is_shared_memory(path);
    if (!is_file && !text_equal(path, VDSO_PATH))
        return &anonymous;
    const char *key = strset_printf(&files->strings, "%s %ju %s", mapping->build_id ?: "",
                                    (uintmax_t)mapping->inode, path);
    const struct code_file **file = path_map_get(&files->archived, key, NULL);
    if (!*file) {
        struct image *image = NULL;
        struct error *problem = files->archive->open(files->archive->context, mapping, &image);
        *file = add_file(files, path, image, problem);
    }
    return *file;
}

const struct code_file *code_files_find(struct code_files *files, pid_t pid,
                                        const struct code_mapping *mapping)
{
    if (files->archive)
        return find_archived(files, mapping);
    if (text_equal(mapping->path, VDSO_PATH))
        return find_vdso(files, mapping);
    if (preload_library_is_at(mapping->path))
        return find_preloaded(files);
    if (!mapping->inode)
        return &anonymous;

    AUTO_FREE char *path = xstrdup(mapping->path);
    if (text_ends_with(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    const struct code_file *file = open_mapped(files, pid, path, mapping);
    if (file)
        return file;
    if (is_shared_memory(path))
        return &anonymous;
    if (access(path, F_OK) == 0 && access(path, R_OK) != 0)
        return missing_file(files, path, "permission denied");
    return missing_file(files, path, "it was deleted or replaced before payoff could open it");
}
