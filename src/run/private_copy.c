#include "run/private_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include "base/text.h"
#include "run/database.h"

#define MOST_TRIES 50
#define BETWEEN_TRIES_US 20000

// A file's header counts its commits, and a journal's has a random number for its transaction.
struct version {
    char file[100];
    char journal[28];
};

static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static void read_start(const char *path, char *bytes, size_t size)
{
    AUTO_FD int fd = open_to_read(path);
    if (pread(fd, bytes, size, 0) != (ssize_t)size)
        memset(bytes, 0, size);
}

// The file comes first: a commit that has been counted is whole once its journal has gone.
static struct version version_of(const char *path, const char *journal)
{
    struct version version;
    read_start(path, version.file, sizeof version.file);
    read_start(journal, version.journal, sizeof version.journal);
    return version;
}

// The copy of a missing file is empty.
static struct error *copy_file(const char *from, const char *to)
{
    AUTO_FD int target = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (target < 0)
        return error_errno("cannot create %s", to);
    AUTO_FD int source = open_to_read(from);
    if (source < 0)
        return errno == ENOENT ? NULL : error_errno("cannot read %s", from);
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(sendfile(target, source, NULL, 1024 * MIB)));) {
        if (size < 0)
            return error_errno("cannot copy %s to %s", from, to);
    }
    return NULL;
}

static struct error *copy_between_commits(const char *original, const char *path)
{
    AUTO_FREE char *original_journal = database_journal_path(original);
    AUTO_FREE char *journal = database_journal_path(path);
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        struct version before = version_of(original, original_journal);
        TRY(error_advise(copy_file(original, path) ?: copy_file(original_journal, journal),
                         "Set TMPDIR to a folder with room for it"));
        struct version after = version_of(original, original_journal);
        if (memcmp(&before, &after, sizeof before) == 0)
            return NULL;
        usleep(BETWEEN_TRIES_US);
    }
    return error_new("%s keeps changing, and its file system has no locks. Try again when the "
                     "recording has ended",
                     original);
}

struct error *private_copy_init(struct private_copy *copy, const char *original)
{
    const char *place = text_from_environment("TMPDIR") ?: "/tmp";
    *copy = (struct private_copy){ xasprintf("%s/payoff.XXXXXX", place), NULL };
    if (!mkdtemp(copy->folder)) {
        return error_advise(error_errno("cannot copy %s to %s", original, place),
                            "Set TMPDIR to a folder that you can write to");
    }
    copy->path = xasprintf("%s/run", copy->folder);
    return copy_between_commits(original, copy->path);
}

void private_copy_deinit(struct private_copy *copy)
{
    if (copy->path) {
        AUTO_FREE char *journal = database_journal_path(copy->path);
        unlink(journal);
        unlink(copy->path);
        rmdir(copy->folder);
    }
    free(copy->path);
    free(copy->folder);
}
