#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"

struct error *file_read(const char *path, size_t limit, struct strbuf *contents)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno("cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("cannot read %s: it is not a regular file", path);
    for (size_t total = 0; total <= limit;) {
        char chunk[16 * KIB];
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (size < 0)
            return error_errno("cannot read %s", path);
        if (size == 0)
            return NULL;
        strbuf_append(contents, chunk, (size_t)size);
        total += (size_t)size;
    }
    bool is_in_mib = limit % MIB == 0;
    return error_new("cannot read %s: it is larger than %zu %s", path,
                     is_in_mib ? limit / MIB : limit, is_in_mib ? "MiB" : "bytes");
}

static struct error *choose_mode(mode_t *mode)
{
    const char *wanted = text_from_environment("PAYOFF_FILE_MODE") ?: "600";
    char *end;
    unsigned long number = strtoul(wanted, &end, 8);
    if (*end || number > ACCESSPERMS || (number & 0600) != 0600)
        return error_new("PAYOFF_FILE_MODE is '%s'. Set it to a mode in octal that lets the owner "
                         "read and write, such as 640 or 644",
                         wanted);
    *mode = (mode_t)number;
    return NULL;
}

struct error *file_fill(int fd, const char *path, const void *bytes, size_t size)
{
    AUTO_FD int owned = fd;
    mode_t mode = 0;
    TRY(choose_mode(&mode));
    struct stat status;
    // A file system may have no modes, and another user's file keeps the one that they chose.
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        fchmod(fd, mode);
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (written < 0)
            return error_errno("cannot write %s", path);
        done += (size_t)written;
    }
    return close(take_fd(&owned)) == 0 ? NULL : error_errno("cannot write %s", path);
}

struct error *file_write(const char *path, const char *bytes, size_t size)
{
    mode_t mode = 0;
    TRY(choose_mode(&mode));
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, mode);
    return fd < 0 ? error_errno("creating %s", path) : file_fill(fd, path, bytes, size);
}

bool file_read_integer(const char *path, long *value)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    if (!succeeded(file_read(path, 4 * KIB, &contents)))
        return false;
    const char *text = strbuf_text(&contents);
    char *end;
    *value = strtol(text, &end, 10);
    return end != text;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return xstrdup(".");
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

static void add_part(struct string_vec *parts, const char *part)
{
    if (text_equal(part, "..") && parts->count && !text_equal(*vec_last(parts), ".."))
        parts->count--;
    else if (!text_equal(part, "."))
        vec_push(parts, part);
}

char *path_resolve(const char *folder, const char *path)
{
    bool stands_alone = path[0] == '/' || !folder || !folder[0];
    AUTO_FREE char *whole = stands_alone ? xstrdup(path) : xasprintf("%s/%s", folder, path);
    AUTO_VEC struct string_vec parts = { 0 };
    char *rest = NULL;
    bool is_absolute = whole[0] == '/';
    for (char *part = strtok_r(whole, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
        add_part(&parts, part);

    AUTO(strbuf_deinit) struct strbuf resolved = { 0 };
    vec_foreach (part, &parts)
        strbuf_join(&resolved, "/", *part);
    if (is_absolute)
        return xasprintf("/%s", strbuf_text(&resolved));
    return xstrdup(resolved.count ? strbuf_text(&resolved) : ".");
}
