#include "target/handover.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/thread.h"
#include "target/inheritance.h"
#include "target/open_files.h"
#include "target/tree.h"

#define LOOK_INTERVAL_MS 25

// Many programs close standard error just before they exit, and payoff's report must follow.
#define MISSES_TO_LET_GO 5

struct kept_file {
    const struct inherited_file *file;
    unsigned misses; // looks in a row at which no process had it open
};

struct handover {
    pid_t program;
    VEC(struct kept_file) kept;
    int error_pipe; // names the pipe that was let go, and is neither end of it; or -1
    int stop;
    pthread_t thread;
    bool has_thread;
};

static char *own_path(const char *folder, int fd)
{
    return xasprintf("/proc/self/%s/%d", folder, fd);
}

static bool holds_posix_lock(int fd)
{
    AUTO_FREE char *path = own_path("fdinfo", fd);
    AUTO(strbuf_deinit) struct strbuf info = { 0 };
    return succeeded(file_read(path, MIB, &info)) && strstr(strbuf_text(&info), " POSIX ");
}

// Closing any descriptor of a file drops the process's locks on it.
static bool is_locked(const struct inherited_file *file)
{
    vec_foreach (other, inheritance_files()) {
        if (other->device == file->device && other->inode == file->inode &&
            holds_posix_lock(other->fd))
            return true;
    }
    return false;
}

// The standard streams stay plugged, so that none of payoff's own files takes their place.
static void let_go(int fd)
{
    if (fd > STDERR_FILENO) {
        close(fd);
        return;
    }
    AUTO_FD int plug = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(plug, fd);
}

static bool has_open(pid_t pid, const struct inherited_file *file)
{
    return open_files_find(pid, file->fd, file->device, file->inode) != OPEN_NOWHERE;
}

static bool is_in_use(pid_t program, const struct inherited_file *file)
{
    if (has_open(program, file) || !tree_live_thread(program))
        return true;
    AUTO_VEC struct pid_vec pids = { 0 };
    tree_list(program, &pids);
    vec_foreach (pid, &pids) {
        if (has_open(*pid, file))
            return true;
    }
    return false;
}

static void look_at(struct handover *handover, struct kept_file *kept)
{
    const struct inherited_file *file = kept->file;
    if (kept->misses == MISSES_TO_LET_GO)
        return;
    kept->misses = is_in_use(handover->program, file) ? 0 : kept->misses + 1;
    if (kept->misses < MISSES_TO_LET_GO)
        return;
    if (file->fd == STDERR_FILENO && S_ISFIFO(file->mode))
        handover->error_pipe = open("/proc/self/fd/2", O_PATH | O_CLOEXEC);
    let_go(file->fd);
}

static void *watch_kept_files(void *context)
{
    struct handover *handover = context;
    while (poll(&(struct pollfd){ handover->stop, POLLIN, 0 }, 1, LOOK_INTERVAL_MS) <= 0) {
        vec_foreach (kept, &handover->kept)
            look_at(handover, kept);
    }
    return NULL;
}

static bool start_thread(struct handover *handover)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MIB);
    handover->stop = eventfd(0, EFD_CLOEXEC);
    bool has_started = handover->stop >= 0 && thread_start(&handover->thread, &attributes,
                                                           watch_kept_files, handover) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

struct handover *handover_create(pid_t program)
{
    struct handover *handover = new_object(struct handover);
    *handover = (struct handover){ .program = program, .error_pipe = -1, .stop = -1 };
    vec_foreach (file, inheritance_files()) {
        bool is_ours = file->fd == STDERR_FILENO;
        if (is_ours ? S_ISFIFO(file->mode) || S_ISSOCK(file->mode) : is_locked(file))
            vec_push(&handover->kept, (struct kept_file){ .file = file });
        else if (!is_ours)
            let_go(file->fd);
    }
    handover->has_thread = handover->kept.count && start_thread(handover);
    return handover;
}

// Its reader may have stopped at the end of file and be waiting for payoff, so no write may block.
static void reopen_error_pipe(int name)
{
    AUTO_FREE char *path = own_path("fd", name);
    AUTO_FD int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        dup2(fd, STDERR_FILENO);
}

void handover_destroy(struct handover *handover)
{
    if (handover->has_thread) {
        eventfd_write(handover->stop, 1);
        pthread_join(handover->thread, NULL);
    }
    vec_foreach (kept, &handover->kept) {
        if (kept->file->fd != STDERR_FILENO && kept->misses < MISSES_TO_LET_GO)
            let_go(kept->file->fd);
    }
    if (handover->error_pipe >= 0)
        reopen_error_pipe(handover->error_pipe);
    fd_release(&handover->error_pipe);
    fd_release(&handover->stop);
    vec_deinit(&handover->kept);
    free(handover);
}
