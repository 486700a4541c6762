#include "target/inheritance.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

// The kernel's own layout. The C library's calls hide the signals that it uses for threads.
struct kernel_sigaction {
    uint64_t handler;
    uint64_t flags;
    uint64_t restorer;
    uint64_t mask;
};

static struct {
    bool is_saved;
    uint64_t mask;
    struct kernel_sigaction actions[NSIG];
    struct rlimit open_files;
    VEC(char *) environment;
    struct inherited_files files;
    int death_signal; // that it is to get when its parent ends
} inherited;

static void list_files(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        struct stat status;
        if (entry->d_name[0] != '.' && fd != dirfd(folder) && fstat(fd, &status) == 0)
            vec_push(&inherited.files,
                     (struct inherited_file){ fd, status.st_mode, status.st_dev, status.st_ino });
    }
    closedir(folder);
}

// A plug vanishes at exec. It is opened the wrong way round, so using it fails as it did before.
static void plug_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    }
}

void inheritance_save(void)
{
    if (inherited.is_saved)
        return;
    inherited.is_saved = true;
    list_files();
    plug_closed_streams();
    prctl(PR_GET_PDEATHSIG, &inherited.death_signal);

    syscall(SYS_rt_sigprocmask, SIG_SETMASK, NULL, &inherited.mask, sizeof inherited.mask);
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, NULL, &inherited.actions[number], sizeof inherited.mask);

    for (char **variable = environ; *variable; variable++)
        vec_push(&inherited.environment, *variable);
    vec_push(&inherited.environment, NULL);

    getrlimit(RLIMIT_NOFILE, &inherited.open_files);
    rlim_t most = inherited.open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
}

const struct inherited_files *inheritance_files(void)
{
    return &inherited.files;
}

void inheritance_restore(void)
{
    if (inherited.death_signal == SIGKILL) // payoff lives to pass any other on
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
    setrlimit(RLIMIT_NOFILE, &inherited.open_files);
    environ = inherited.environment.items;
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &inherited.actions[number], NULL, sizeof inherited.mask);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &inherited.mask, NULL, sizeof inherited.mask);
}
