#include "target/program.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/vec.h"
#include "target/handover.h"
#include "target/inheritance.h"
#include "target/relay.h"
#include "target/traceme.h"
#include "target/wait.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static bool was_interrupted;

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

// The first executable file of that name, or else the first that is not executable, or NULL.
static char *search_path(const char *name)
{
    const char *variable = getenv("PATH");
    AUTO_FREE char *folders = xstrdup(variable ? variable : DEFAULT_PATH);
    AUTO_FREE char *fallback = NULL;
    for (char *rest = folders; rest;) {
        const char *folder = strsep(&rest, ":");
        AUTO_FREE char *path = xasprintf("%s/%s", folder[0] ? folder : ".", name);
        if (!is_file(path))
            continue;
        if (eaccess(path, X_OK) == 0)
            return take(&path);
        if (!fallback)
            fallback = take(&path);
    }
    return take(&fallback);
}

bool program_is_on_path(const char *name)
{
    AUTO_FREE char *path = search_path(name);
    return path;
}

// In this module's errors, `errnum` tells the program's failures from payoff's own.
static struct error *blame_program(struct error *error, bool is_missing)
{
    error->errnum = is_missing ? ENOENT : ENOEXEC;
    return error;
}

int program_failure_status(const struct error *error)
{
    if (error->errnum == ENOENT)
        return EXIT_NOT_FOUND;
    return error->errnum == ENOEXEC ? EXIT_CANNOT_RUN : EXIT_PAYOFF_FAILED;
}

static struct error *explain_exec_failure(const char *path, int errnum)
{
    errno = errnum;
    struct error *error = error_errno("cannot run %s", path);
    struct stat status;
    if (stat(path, &status) < 0)
        error = error_advise(error, "Check the path");
    else if (S_ISDIR(status.st_mode))
        error = error_advise(error, "It is a folder; name a program");
    else if (errnum == ENOENT)
        error = error_advise(error, "The file is there, but not its interpreter or loader");
    else if (errnum == EACCES && !(status.st_mode & S_IXUSR))
        error = error_advise(error, "Make it executable with chmod +x");
    else if (errnum == ENOEXEC)
        error = error_advise(error, "It is neither a script nor a program for this machine");
    return blame_program(error, errnum == ENOENT);
}

static struct error *find_program(const char *name, char **path)
{
    *path = strchr(name, '/') ? xstrdup(name) : search_path(name);
    if (!*path) {
        struct error *error = error_new("cannot run %s: command not found", name);
        if (is_file(name))
            return blame_program(error_advise(error, "For the one here, write ./%s", name), true);
        return blame_program(error_advise(error, "Check its spelling, or give its path"), true);
    }
    if (!is_file(*path) || eaccess(*path, X_OK) < 0)
        return explain_exec_failure(*path, eaccess(*path, X_OK) < 0 ? errno : EISDIR);
    return NULL;
}

// The test that shells make before they run a file with no #! line.
static bool looks_like_text(const char *path)
{
    char start[80];
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, start, sizeof start);
    if (size < 0)
        return false;
    const char *line_end = memchr(start, '\n', (size_t)size);
    return !memchr(start, '\0', (size_t)(line_end ? line_end - start : size));
}

// Returns only on failure, with the errno value.
static int execute(const struct program *program)
{
    execv(program->path, program->argv);
    int errnum = errno;
    if (errnum != ENOEXEC || !looks_like_text(program->path))
        return errnum;
    AUTO_VEC VEC(char *) words = { 0 };
    vec_push(&words, _PATH_BSHELL);
    vec_push(&words, program->path);
    for (char *const *word = program->argv + 1; *word; word++)
        vec_push(&words, *word);
    vec_push(&words, NULL);
    execv(_PATH_BSHELL, words.items);
    return errnum;
}

static _Noreturn void run_child(const struct program *program, int gate)
{
    // Signals stay blocked while it is held, so one that comes early acts once it is released.
    char go;
    if (TEMP_FAILURE_RETRY(read(gate, &go, sizeof go)) != sizeof go)
        _exit(EXIT_PAYOFF_FAILED);
    inheritance_restore();
    prctl(PR_SET_PTRACER, getppid()); // so that Yama lets payoff's other children attach too
    if (program->before_exec.call)
        program->before_exec.call(program->before_exec.context);
    int errnum = execute(program);
    send(gate, &errnum, sizeof errnum, MSG_NOSIGNAL);
    _exit(errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static struct error *fork_held(struct program *program)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return error_errno("cannot make a socket pair");
    AUTO_FD int ours = sockets[0];
    AUTO_FD int theirs = sockets[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno("cannot fork");
    if (pid == 0) {
        close(ours);
        run_child(program, theirs);
    }
    program->pid = pid;
    program->gate = take_fd(&ours);
    return NULL;
}

struct error *program_create(char *const *argv, struct program_hook before_exec,
                             struct program **result)
{
    inheritance_save();
    AUTO_PTR(program_destroy) struct program *program = new_object(struct program);
    program->argv = argv;
    program->gate = -1;
    program->before_exec = before_exec;
    TRY(find_program(argv[0], &program->path));
    TRY(error_wrap(relay_create(&program->relay), "cannot start %s", argv[0]));
    TRY(error_wrap(fork_held(program), "cannot start %s", argv[0]));
    *result = take(&program);
    return NULL;
}

void program_destroy(struct program *program)
{
    bool is_held = program->gate >= 0;
    if (is_held) {
        kill(program->pid, SIGKILL);
        close(program->gate);
    }
    if (is_held || program->has_ended)
        TEMP_FAILURE_RETRY(waitpid(program->pid, NULL, 0));
    if (program->handover)
        handover_destroy(program->handover);
    if (program->relay)
        relay_destroy(program->relay);
    free(program->path);
    free(program);
}

void program_hand_over(struct program *program)
{
    program->handover = handover_create(program->pid);
}

static bool attend_and_poll(struct program *program, void (*attend)(void *context), void *context)
{
    bool has_ended = program_poll(program);
    if (attend)
        attend(context);
    return has_ended;
}

struct error *program_release_traced(struct program *program, void (*attend)(void *context),
                                     void *context)
{
    AUTO_FD int gate = take_fd(&program->gate);
    program->start_time = clock_now();
    send(gate, "", 1, MSG_NOSIGNAL);

    // The exec closes the other end. Until then the child may be stopped, by Ctrl-Z for one.
    struct pollfd sources[] = { { gate, POLLIN, 0 }, { program_fd(program), POLLIN, 0 } };
    while (poll(sources, ARRAY_SIZE(sources), -1) < 0 || !sources[0].revents) {
        if (attend_and_poll(program, attend, context))
            break;
    }
    int errnum;
    if (TEMP_FAILURE_RETRY(read(gate, &errnum, sizeof errnum)) == sizeof errnum) {
        while (!attend_and_poll(program, attend, context))
            poll(&sources[1], 1, -1);
        return explain_exec_failure(program->path, errnum);
    }
    return NULL;
}

struct error *program_release(struct program *program)
{
    return program_release_traced(program, NULL, NULL);
}

void program_share_stop(struct program *program, int stop_signal)
{
    relay_stop(program->relay, program->pid, stop_signal);
}

int program_fd(const struct program *program)
{
    return relay_fd(program->relay);
}

static void note_end(struct program *program, const siginfo_t *info)
{
    program->has_ended = true;
    program->end_time = clock_now();
    program->fatal_signal = info->si_code == CLD_EXITED ? 0 : info->si_status;
    program->exit_status = program->fatal_signal ? 128 + info->si_status : info->si_status;
    was_interrupted = program->fatal_signal == SIGINT;
    relay_pass_signals(program->relay, program->pid); // its last act may have been to send one
    relay_finish(program->relay);
    if (program->handover)
        handover_destroy(take(&program->handover));
}

bool program_was_interrupted(void)
{
    return was_interrupted;
}

bool program_check(struct program *program)
{
    if (program->has_ended)
        return true;
    relay_pass_signals(program->relay, program->pid);

    siginfo_t info;
    wait_for_change(program->pid, WEXITED | WSTOPPED | WNOHANG | WNOWAIT, &info, &program->usage);
    program->is_stopped = info.si_code == CLD_STOPPED;
    if (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED)
        note_end(program, &info);
    return program->has_ended;
}

bool program_poll(struct program *program)
{
    while (!program_check(program) && program->is_stopped) {
        siginfo_t info;
        wait_for_change(program->pid, WSTOPPED | WNOHANG, &info, NULL);
        if (info.si_code == CLD_STOPPED)
            relay_stop(program->relay, program->pid, info.si_status);
    }
    return program->has_ended;
}

void program_wait(struct program *program)
{
    while (!program_poll(program)) {
        traceme_release(program->pid, NULL);
        poll(&(struct pollfd){ program_fd(program), POLLIN, 0 }, 1, -1);
    }
}
