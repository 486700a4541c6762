#include "machine/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "machine/topology.h"

#define LARGEST_ENTRY (64 * MIB)
#define BETWEEN_TRIES_US 20000

// The line before the contents, by which damage is known. The caller frees it.
static char *seal_for(const void *contents, size_t size)
{
    return xasprintf("payoff cache, crc32 %08lx\n", crc32_z(0, contents, size));
}

// NULL if there is nowhere to keep anything. The caller frees it.
static char *entry_path(const char *name)
{
    const char *key = topology_of_host()->key;
    const char *cache = getenv("XDG_CACHE_HOME");
    if (cache && cache[0] == '/')
        return xasprintf("%s/payoff/%s/%s", cache, key, name);
    const char *home = getenv("HOME");
    return home && home[0] == '/' ? xasprintf("%s/.cache/payoff/%s/%s", home, key, name) : NULL;
}

bool store_load(const char *name, struct strbuf *contents)
{
    AUTO_FREE char *path = entry_path(name);
    AUTO(strbuf_deinit) struct strbuf entry = { 0 };
    if (!path || !succeeded(file_read(path, LARGEST_ENTRY, &entry)) || !entry.count)
        return false;
    const char *seal_end = memchr(entry.items, '\n', entry.count);
    if (!seal_end)
        return false;
    size_t seal_size = (size_t)(seal_end + 1 - entry.items);
    size_t size = entry.count - seal_size;
    AUTO_FREE char *seal = seal_for(seal_end + 1, size);
    if (strlen(seal) != seal_size || memcmp(seal, entry.items, seal_size) != 0)
        return false;
    strbuf_append(contents, seal_end + 1, size);
    return true;
}

// A failure shows when the file is made.
static void make_folders_above(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

// Where the file system refuses locks, an abstract socket name is one: this machine has it once,
// and frees it when its holder dies.
static bool is_name_taken(const char *path, int *turn)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "payoff-cache-%u-%08lx", getuid(),
             crc32_z(0, (const Bytef *)path, strlen(path)));
    close(*turn);
    *turn = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return bind(*turn, (const struct sockaddr *)&address, sizeof address) < 0 &&
           errno == EADDRINUSE;
}

bool store_await_turn(uint64_t deadline, int *turn)
{
    AUTO_FREE char *path = entry_path("lock");
    if (path)
        make_folders_above(path);
    *turn = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    for (bool has_locks = true; *turn >= 0; usleep(BETWEEN_TRIES_US)) {
        if (has_locks && flock(*turn, LOCK_EX | LOCK_NB) == 0)
            break;
        has_locks = has_locks && errno == EWOULDBLOCK;
        if (!has_locks && !is_name_taken(path, turn))
            break;
        if (clock_now() >= deadline)
            return false;
    }
    return true;
}

static bool write_sealed(int fd, const char *seal, const void *contents, size_t size)
{
    AUTO_FILE FILE *file = fdopen(fd, "w");
    if (!file) {
        close(fd);
        return false;
    }
    return fputs(seal, file) >= 0 && fwrite(contents, 1, size, file) == size && fflush(file) == 0;
}

static struct error *replace_entry(char *path, const char *seal, const void *contents, size_t size)
{
    make_folders_above(path);
    AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd >= 0 && write_sealed(fd, seal, contents, size) && rename(draft, path) == 0)
        return NULL;
    struct error *error = error_errno("cannot keep measurements in %s", path);
    if (fd >= 0)
        unlink(draft);
    return error;
}

struct error *store_save(const char *name, const void *contents, size_t size)
{
    AUTO_FREE char *path = entry_path(name);
    AUTO_FREE char *seal = seal_for(contents, size);
    struct error *error = path ? replace_entry(path, seal, contents, size)
                               : error_new("cannot keep measurements: HOME is not set");
    return error_advise(error, "Set XDG_CACHE_HOME to a folder that you can write to, or payoff "
                               "will measure again each time");
}

static bool holds_exactly(const char *path, const void *contents, size_t size)
{
    AUTO(strbuf_deinit) struct strbuf kept = { 0 };
    return succeeded(file_read(path, size + 1, &kept)) && kept.count == size &&
           memcmp(kept.items, contents, size) == 0;
}

char *store_keep_file(const char *name, const void *contents, size_t size)
{
    AUTO_FREE char *path = entry_path(name);
    if (!path || (!holds_exactly(path, contents, size) &&
                  !succeeded(replace_entry(path, "", contents, size))))
        return NULL;
    return realpath(path, NULL);
}
