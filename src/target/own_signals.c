#include "target/own_signals.h"

#include <sys/signalfd.h>

#include "base/alloc.h"

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

struct error *own_signals_create(struct own_signals **result)
{
    static const int numbers[] = { SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU };
    sigset_t taken;
    sigemptyset(&taken);
    array_foreach (number, numbers)
        sigaddset(&taken, *number);
    if (!is_ignored(SIGHUP)) // as it is under nohup
        sigaddset(&taken, SIGHUP);
    int fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return error_errno("cannot watch for signals");

    struct own_signals *signals = new_object(struct own_signals);
    signals->fd = fd;
    signal(SIGCHLD, SIG_DFL); // were it ignored, no word would come of a traced thread's stop
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &taken, &signals->former_mask);
    *result = signals;
    return NULL;
}

void own_signals_destroy(struct own_signals *signals)
{
    own_signals_read(signals);
    pthread_sigmask(SIG_SETMASK, &signals->former_mask, NULL);
    close(signals->fd);
    free(signals);
}

void own_signals_read(struct own_signals *signals)
{
    for (struct signalfd_siginfo info; read(signals->fd, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo == SIGTSTP || info.ssi_signo == SIGTTIN || info.ssi_signo == SIGTTOU)
            signals->must_stop = true;
        else if (info.ssi_signo != SIGCHLD)
            signals->end_requests++;
    }
}

void own_signals_stop(struct own_signals *signals)
{
    signals->must_stop = false;
    raise(SIGSTOP);
}
