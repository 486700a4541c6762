#include "runtime/preload/inherit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/preload/compatibility.h"
#include "runtime/preload/preload.h"

// The library costs a program a millisecond or two, which a script that starts thousands would
// show. So a class of programs earns one use of it each NS_PER_PROGRAM, and may be BURST ahead.
#define NS_PER_PROGRAM UINT64_C(200000000)
#define BURST 64

// The environment's copy is on the stack. Within the second limit, no exec can fail with E2BIG.
#define MOST_VARIABLES 512
#define MOST_BYTES (120 << 10)

static struct channel *channel;
static uint64_t first_filters;

// A hash of what the kernel says of this thread's seccomp filters; 0 if it cannot be asked.
static uint64_t hash_filters(void)
{
    static const char label[] = "\nSeccomp";
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    uint64_t hash = 1;
    size_t matched = 0;
    char text[256];
    for (long size; (size = syscall(SYS_read, fd, text, sizeof text)) > 0;) {
        for (const char *at = text; at < text + size; at++) {
            if (!label[matched] && *at != '\n')
                hash = 31 * hash + (uint8_t)*at;
            else
                matched = *at == '\n' ? 1 : (*at == label[matched]) * (matched + 1);
        }
    }
    syscall(SYS_close, fd);
    return hash;
}

void inherit_enable(struct channel *shared)
{
    first_filters = hash_filters();
    channel = first_filters && shared->library[0] ? shared : NULL;
}

// The system's own commands must not use up the share of the program that the user cares about.
static _Atomic uint64_t *budget_for(const char *file)
{
    bool is_systems = !strchr(file, '/') || starts_with(file, "/usr/") ||
                      starts_with(file, "/bin/") || starts_with(file, "/sbin/");
    return is_systems ? &channel->system_programs_paid_until : &channel->programs_paid_until;
}

static void spend(_Atomic uint64_t *paid_until)
{
    uint64_t now = preload_now();
    *paid_until = (*paid_until > now ? *paid_until : now) + NS_PER_PROGRAM;
}

static size_t measure(char *const *words, size_t *bytes)
{
    size_t count = 0;
    for (; words[count]; count++)
        *bytes += sizeof *words + strlen(words[count]) + 1;
    return count;
}

static bool join(char *joined, size_t size, const char *first, size_t first_size,
                 const char *between, const char *last)
{
    if (first_size + strlen(between) + strlen(last) >= size)
        return false;
    stpcpy(stpcpy(mempcpy(joined, first, first_size), between), last);
    return true;
}

static bool is_executable(const char *path)
{
    struct stat status;
    return access(path, X_OK) == 0 && syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 &&
           S_ISREG(status.st_mode);
}

static bool find_file(char *path, const char *file, bool searches)
{
    if (!searches || strchr(file, '/'))
        return join(path, INHERIT_PATH_SIZE, "", 0, "", file) && is_executable(path);
    for (const char *folder = getenv("PATH"); folder;) {
        size_t size = strcspn(folder, ":");
        if (!join(path, INHERIT_PATH_SIZE, folder, size, size ? "/" : "", file))
            return false;
        if (is_executable(path))
            return true;
        folder = folder[size] ? folder + size + 1 : NULL;
    }
    return false;
}

// The loader heeds the last LD_PRELOAD, so the user's own can stay as and where it is.
static bool spell_variable(struct inheritance *inheritance, char *const *environment)
{
    static const char name[] = "LD_PRELOAD=";
    const char *users = "";
    for (; *environment; environment++)
        users = starts_with(*environment, name) ? *environment + strlen(name) : users;
    return join(stpcpy(inheritance->variable, name), sizeof inheritance->variable - strlen(name),
                channel->library, strnlen(channel->library, CHANNEL_PATH_SIZE), " ", users);
}

// A filter that start-up did not foresee must at least allow what the loader of the new program
// does, and the first question here takes no more than that.
static bool may_inherit(struct inheritance *inheritance, const char *file, bool searches,
                        char *const *environment)
{
    return hash_filters() == first_filters && find_file(inheritance->path, file, searches) &&
           access(channel->library, R_OK) == 0 &&
           !preload_objection(inheritance->path, environment) &&
           spell_variable(inheritance, environment);
}

bool inherit_prepare(struct inheritance *inheritance, const char *file, bool searches,
                     char *const *arguments, char *const *environment)
{
    if (!channel || !file || !arguments || !environment ||
        *budget_for(file) > preload_now() + BURST * NS_PER_PROGRAM)
        return false;
    size_t bytes = 0;
    measure(arguments, &bytes);
    inheritance->environment_size = measure(environment, &bytes) + 3;
    if (bytes > MOST_BYTES || inheritance->environment_size > MOST_VARIABLES)
        return false;
    int saved_errno = errno;
    bool inherits = may_inherit(inheritance, file, searches, environment);
    errno = saved_errno;
    if (inherits)
        spend(budget_for(file));
    return inherits;
}

void inherit_environment(struct inheritance *inheritance, char *const *environment, char **extended)
{
    for (size_t i = 3; i < inheritance->environment_size && *environment; i++)
        *extended++ = *environment++;
    *extended++ = inheritance->variable;
    *extended++ = channel->address;
    *extended = NULL;
}
