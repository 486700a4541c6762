#include "import/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "binary/mapping.h"

static struct error *copy_all(int from, FILE *to)
{
    char buffer[64 * KIB];
    ssize_t size;
    while ((size = read(from, buffer, sizeof buffer)) != 0) {
        if (size < 0 && errno != EINTR)
            return error_errno("cannot read it");
        if (size > 0 && fwrite(buffer, 1, (size_t)size, to) != (size_t)size)
            break;
    }
    return fflush(to) == 0 && !ferror(to) ? NULL : error_errno("cannot keep a copy in /tmp");
}

static struct error *map_file(int fd, struct input *input)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno("cannot read it");
    if (!status.st_size)
        return error_new("it is empty");
    size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return error_errno("cannot map it");
    *input = (struct input){ cursor_over(bytes, size), status.st_mtime,
                             mapping_guard_create(bytes, size) };
    return NULL;
}

struct error *input_open(const char *path, struct input *input)
{
    AUTO_FD int fd = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno("cannot open it");
    if (S_ISREG(status.st_mode))
        return map_file(fd, input);
    if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode))
        return error_new("it is neither a file nor a pipe");

    AUTO_FILE FILE *copy = tmpfile();
    if (!copy)
        return error_errno("cannot keep a copy in /tmp");
    TRY(copy_all(fd, copy));
    return map_file(fileno(copy), input);
}

void input_deinit(struct input *input)
{
    if (!input->guard)
        return;
    mapping_guard_destroy(take(&input->guard));
    munmap((void *)input->bytes.base, input->bytes.size);
}
