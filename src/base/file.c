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

struct error *file_write(const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return error_errno("creating %s", path);
    bool is_written = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && is_written ? NULL : error_errno("writing %s", path);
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
