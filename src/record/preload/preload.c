#include "record/preload/preload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/vec.h"
#include "catalog/maps/preload_library.h"
#include "record/preload/library_file.h"
#include "runtime/preload/compatibility.h"

// A writer that was killed leaves its slot unfinished for good.
#define LONGEST_WRITE (2 * NS_PER_S)

struct preload {
    int library_fd;
    int channel_fd;
    struct channel *channel; // NULL if there is a problem
    struct error *problem;
    uint64_t tail;
    uint64_t stuck_since; // when the slot at the tail was first found unfinished, or 0
};

// The loader would take a later dlopen() of /proc/self/fd/N for this library, hence the dot.
static char *path_of_descriptor(int fd)
{
    return xasprintf("/proc/%d/fd/./%d", getpid(), fd);
}

static struct error *make_library(struct preload *preload)
{
    struct preload_library library = preload_library_here();
    size_t size = library.size;
    preload->library_fd = memfd_create(PRELOAD_NAME, MFD_CLOEXEC);
    if (preload->library_fd < 0 || write(preload->library_fd, library.bytes, size) != (ssize_t)size)
        return error_errno("payoff cannot make a file in memory");
    AUTO_FREE char *path = path_of_descriptor(preload->library_fd);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    void *code = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (code == MAP_FAILED)
        return error_errno("this system runs no code from a file in memory");
    munmap(code, size);
    return NULL;
}

static struct error *make_channel(struct preload *preload)
{
    size_t size = sizeof *preload->channel;
    AUTO_FREE char *name = xasprintf("payoff-channel-%d-%" PRIx64, getpid(), clock_now());
    preload->channel_fd = memfd_create(name, MFD_CLOEXEC);
    if (preload->channel_fd < 0 || ftruncate(preload->channel_fd, (off_t)size) < 0)
        return error_errno("payoff cannot make a file in memory");
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, preload->channel_fd, 0);
    if (memory == MAP_FAILED)
        return error_errno("payoff cannot share memory with it");
    preload->channel = memory;
    return NULL;
}

// Writing past the limit would raise SIGXFSZ, and mapping the queue could use up the other limit.
static struct error *check_limits(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct channel))
        return error_new("ulimit -f is too low");
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < 64 * sizeof(struct channel))
        return error_new("ulimit -v is too low");
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 32)
        return error_new("ulimit -n is too low");
    return NULL;
}

struct preload *preload_create(void)
{
    struct preload *preload = new_object(struct preload);
    preload->library_fd = preload->channel_fd = -1;
    preload->problem = check_limits() ?: make_library(preload) ?: make_channel(preload);
    return preload;
}

void preload_destroy(struct preload *preload)
{
    if (preload->channel)
        munmap(preload->channel, sizeof *preload->channel);
    if (preload->problem)
        error_destroy(preload->problem);
    fd_release(&preload->library_fd);
    fd_release(&preload->channel_fd);
    free(preload);
}

// The loader heeds the last LD_PRELOAD, so the user's own can stay as and where it is.
static void before_exec(void *context)
{
    const struct preload *preload = context;
    if (!preload->channel || !preload->channel->features)
        return;
    char *path = path_of_descriptor(preload->library_fd);
    if (access(path, R_OK) < 0)
        return;
    fcntl(preload->library_fd, F_SETFD, 0);
    fcntl(preload->channel_fd, F_SETFD, 0);

    VEC(char *) variables = { 0 };
    const char *users = "";
    for (char **variable = environ; *variable; variable++) {
        vec_push(&variables, *variable);
        if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
            users = strchr(*variable, '=') + 1;
    }
    vec_push(&variables, xasprintf("LD_PRELOAD=%s %s", path, users));
    vec_push(&variables,
             xasprintf(PRELOAD_VARIABLE "%d,%d", preload->library_fd, preload->channel_fd));
    vec_push(&variables, NULL);
    environ = variables.items;
}

struct program_hook preload_hook(struct preload *preload)
{
    return (struct program_hook){ before_exec, preload };
}

static void offer_to_descendants(const struct preload *preload)
{
    struct channel *channel = preload->channel;
    AUTO_FREE char *library = library_file_keep();
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", getpid(), preload->channel_fd);
    char name[CHANNEL_ADDRESS_SIZE / 2] = "";
    if (!library || strlen(library) >= sizeof channel->library ||
        readlink(link, name, sizeof name - 1) < 0)
        return;
    snprintf(channel->library, sizeof channel->library, "%s", library);
    snprintf(channel->address, sizeof channel->address, PRELOAD_VARIABLE "%s,%s", link, name);
}

struct error *preload_enable(struct preload *preload, const struct program *program,
                             unsigned features)
{
    if (preload->problem)
        return error_new("%s", preload->problem->message);
    const char *objection = preload_objection(program->path, environ);
    if (objection)
        return error_new("%s", objection);
    if (!preload->channel->features)
        offer_to_descendants(preload);
    preload->channel->features |= features;
    return NULL;
}

static bool has_waited_enough(struct preload *preload)
{
    if (!preload->stuck_since)
        preload->stuck_since = clock_now();
    return clock_now() - preload->stuck_since > LONGEST_WRITE;
}

bool preload_take(struct preload *preload, struct channel_record *record)
{
    struct channel *channel = preload->channel;
    while (channel && preload->tail != channel->head) {
        const struct channel_record *slot = &channel->slots[preload->tail % CHANNEL_SLOTS];
        bool is_finished = slot->stamp == preload->tail + 1;
        if (!is_finished && !has_waited_enough(preload))
            return false;
        memcpy(record, slot, sizeof *record);
        preload->stuck_since = 0;
        channel->tail = ++preload->tail;
        if (is_finished)
            return true;
    }
    return false;
}

uint64_t preload_dropped(const struct preload *preload, enum channel_kind kind)
{
    return preload->channel ? preload->channel->dropped[kind] : 0;
}

bool preload_spared_heap(const struct preload *preload)
{
    return preload->channel && preload->channel->may_lose_clock;
}

const struct message_tallies *preload_messages(const struct preload *preload)
{
    const struct channel *channel = preload->channel;
    return channel && (channel->features & CHANNEL_COUNTS_MESSAGES) ? &channel->messages : NULL;
}
