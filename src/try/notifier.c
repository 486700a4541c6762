#include "try/notifier.h"

#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "target/seize.h"
#include "target/tracee.h"

#define SOCKET STDIN_FILENO
#define TRACE_OPTIONS                                                                         \
    (PTRACE_O_TRACESECCOMP | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
     PTRACE_O_EXITKILL)

static void report_call(pid_t tid)
{
    struct user_regs_struct regs;
    unsigned long data;
    if (!tracee_get_regs(tid, &regs) || ptrace(PTRACE_GETEVENTMSG, tid, NULL, &data) < 0)
        return;
    struct seccomp_notif notice = {
        .pid = (uint32_t)tid,
        .data.nr = (int)regs.orig_rax,
        .data.arch = data == NOTIFIER_FOREIGN_CALL ? 0 : AUDIT_ARCH_X86_64,
        .data.args = { regs.rdi, regs.rsi, regs.rdx, regs.r10, regs.r8, regs.r9 },
    };
    int errnum;
    if (send(SOCKET, &notice, sizeof notice, MSG_NOSIGNAL) < 0 ||
        recv(SOCKET, &errnum, sizeof errnum, 0) != sizeof errnum)
        _exit(EXIT_FAILURE);
    regs.orig_rax = UINT64_MAX; // which skips the call
    regs.rax = -(uint64_t)errnum;
    if (errnum)
        tracee_set_regs(tid, &regs);
}

static void handle_stop(pid_t tid, int event, int signal)
{
    if (event == PTRACE_EVENT_SECCOMP)
        report_call(tid);
    bool is_job_control = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    tracee_resume(tid, is_job_control ? PTRACE_LISTEN : PTRACE_CONT, event ? 0 : signal);
}

// First says whether it could attach.
static _Noreturn void run_notifier(pid_t program, int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(socket, SOCKET);
    closefrom(SOCKET + 1);
    int errnum = seize(program, TRACE_OPTIONS);
    send(SOCKET, &errnum, sizeof errnum, MSG_NOSIGNAL);
    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            handle_stop(tid, status >> 16, WSTOPSIG(status));
    }
    _exit(EXIT_SUCCESS);
}

int notifier_start(void)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return -1;
    AUTO_FD int ours = sockets[0];
    pid_t program = getpid();
    prctl(PR_SET_PTRACER, getppid()); // for Yama
    // By way of a second fork, so that the program has no child that it does not know of.
    pid_t child = fork();
    if (child == 0 && fork() == 0)
        run_notifier(program, sockets[1]);
    if (child == 0)
        _exit(EXIT_SUCCESS);
    close(sockets[1]);
    if (child > 0)
        waitpid(child, NULL, 0);
    int errnum = EAGAIN;
    TEMP_FAILURE_RETRY(recv(ours, &errnum, sizeof errnum, 0));
    errno = errnum;
    return errnum ? -1 : take_fd(&ours);
}

bool notifier_receive(int socket, struct seccomp_notif *notice)
{
    return recv(socket, notice, sizeof *notice, MSG_DONTWAIT) == sizeof *notice;
}

void notifier_answer(int socket, int errnum)
{
    send(socket, &errnum, sizeof errnum, MSG_NOSIGNAL);
}
