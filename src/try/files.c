#include "try/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define LOG_LINES 20
#define LOG_BYTES (4 * KIB)

bool path_is_within(const char *path, const char *folder)
{
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

const char *path_from(const char *path, const char *folder)
{
    if (text_equal(path, folder))
        return ".";
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return path_is_within(path, folder) ? path + length + 1 : path;
}

char *path_locate(const char *path)
{
    AUTO_FREE char *trimmed = xstrdup(path);
    for (size_t end = strlen(trimmed); end > 1 && trimmed[end - 1] == '/';)
        trimmed[--end] = '\0';
    AUTO_FREE char *folder = path_folder(trimmed);
    AUTO_FREE char *real = realpath(folder, NULL);
    return real ? path_resolve(real, path_base(trimmed)) : NULL;
}

char *link_target(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : xstrndup(target, (size_t)length);
}

bool entry_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void folder_list(const char *folder, struct arena *arena, struct string_vec *names)
{
    DIR *stream = opendir(folder);
    if (!stream)
        return;
    for (struct dirent *entry; (entry = readdir(stream));) {
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            vec_push(names, arena_strdup(arena, entry->d_name));
    }
    closedir(stream);
    vec_sort(names, by_name);
}

struct error *file_copy(const char *from, const char *to)
{
    AUTO_FD int source = open(from, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return error_errno("cannot read %s", from);
    AUTO_FD int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = copy < 0 ? -1 : ioctl(copy, FICLONE, source) != 0;
    while (sent > 0)
        sent = sendfile(copy, source, NULL, 1024 * MIB);
    if (sent < 0 || fchmod(copy, status.st_mode & 0777) < 0 ||
        futimens(copy, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0) {
        return error_advise(error_errno("cannot copy %s to the scratch folder", from),
                            "Set TMPDIR to a folder with more room");
    }
    return NULL;
}

struct error *stream_copy(const char *from, const char *to)
{
    AUTO_FILE FILE *stream = fopen(from, "re");
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    char chunk[16 * KIB];
    for (size_t size; stream && (size = fread(chunk, 1, sizeof chunk, stream));)
        strbuf_append(&contents, chunk, size);
    if (!stream || ferror(stream))
        return error_errno("cannot read %s", from);
    return file_write(to, strbuf_text(&contents), contents.count);
}

struct error *tree_copy(const char *from, const char *to)
{
    struct stat status;
    if (stat(from, &status) < 0 || !S_ISDIR(status.st_mode))
        return file_copy(from, to);
    if (mkdir(to, 0755) < 0)
        return error_errno("cannot create %s", to);
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec names = { 0 };
    folder_list(from, &arena, &names);
    vec_foreach (name, &names)
        TRY(tree_copy(arena_printf(&arena, "%s/%s", from, *name),
                      arena_printf(&arena, "%s/%s", to, *name)));
    return NULL;
}

void tree_remove(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return;
    if (!S_ISDIR(status.st_mode)) {
        unlink(path);
        return;
    }
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec names = { 0 };
    chmod(path, 0700);
    folder_list(path, &arena, &names);
    vec_foreach (name, &names)
        tree_remove(arena_printf(&arena, "%s/%s", path, *name));
    rmdir(path);
}

bool files_equal(const char *a, const char *b)
{
    AUTO(mapped_file_close) struct mapped_file first = mapped_file_open(a);
    AUTO(mapped_file_close) struct mapped_file second = mapped_file_open(b);
    return entry_exists(a) == entry_exists(b) && first.size == second.size &&
           memcmp(first.bytes, second.bytes, first.size) == 0;
}

const char *log_tail(const char *path, struct arena *arena)
{
    AUTO(mapped_file_close) struct mapped_file log = mapped_file_open(path);
    size_t end = log.size;
    while (end && log.bytes[end - 1] == '\n')
        end--;
    size_t start = end;
    for (unsigned lines = 0; start && end - start < LOG_BYTES; start--) {
        if (log.bytes[start - 1] == '\n' && ++lines == LOG_LINES)
            break;
    }
    return start == end ? NULL : arena_strndup(arena, log.bytes + start, end - start);
}

struct mapped_file mapped_file_open(const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return (struct mapped_file){ "", 0 };
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return (struct mapped_file){ "", 0 };
    return (struct mapped_file){ bytes, (size_t)status.st_size };
}

void mapped_file_close(struct mapped_file *file)
{
    if (file->size)
        munmap((void *)file->bytes, file->size);
}
