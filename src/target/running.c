#include "target/running.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

static struct error *explain_absence(pid_t pid)
{
    if (kill(pid, 0) < 0 && errno == EPERM)
        return error_new("process %d belongs to another user. Run payoff as that user, or as root",
                         pid);
    return error_new("there is no process %d. Find the id with ps or pgrep", pid);
}

static struct error *explain_denial(pid_t pid)
{
    uint64_t owner = geteuid();
    procfs_status_field(pid, 0, "Uid", 10, &owner);
    if (owner == geteuid())
        return error_new("no permission to inspect process %d: it is setuid, has capabilities or "
                         "has forbidden it. Run payoff as root, with CAP_SYS_PTRACE",
                         pid);
    return error_new("no permission to inspect process %d, which belongs to user %u. Run payoff as "
                     "that user, or as root with CAP_SYS_PTRACE",
                     pid, (uid_t)owner);
}

static struct error *check_process(pid_t pid)
{
    uint64_t process;
    if (!procfs_status_field(pid, 0, "Tgid", 10, &process))
        return explain_absence(pid);
    if ((pid_t)process != pid)
        return error_new("%d is a thread of process %d. Use -p %d, and then report --by thread",
                         pid, (pid_t)process, (pid_t)process);
    AUTO_FD int maps = procfs_open(pid, 0, "maps");
    return maps < 0 && (errno == EACCES || errno == EPERM) ? explain_denial(pid) : NULL;
}

// The first thread lingers as a zombie while any other lives.
static bool has_ended(const struct task_stat *stat)
{
    return (stat->state == 'Z' || stat->state == 'X') && stat->thread_count <= 1;
}

struct error *running_create(pid_t pid, struct running **result)
{
    TRY(check_process(pid));
    AUTO_FD int stat_fd = procfs_open(pid, pid, "stat");
    struct task_stat stat;
    if (!procfs_stat_from(stat_fd, &stat) || has_ended(&stat))
        return error_new("process %d has already ended. Name one that is running", pid);

    struct running *running = new_object(struct running);
    running->pid = pid;
    memcpy(running->name, stat.name, sizeof running->name);
    running->command = procfs_quoted_command(pid) ?: xstrdup(stat.name);
    running->stat_fd = take_fd(&stat_fd);
    running->end_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    *result = running;
    return NULL;
}

void running_destroy(struct running *running)
{
    fd_release(&running->stat_fd);
    fd_release(&running->end_fd);
    free(running->command);
    free(running);
}

bool running_has_ended(const struct running *running)
{
    struct task_stat stat;
    return !procfs_stat_from(running->stat_fd, &stat) || has_ended(&stat);
}
