// Keeps busy, and prints a line for each signal that it gets. It prints "ready PID" first, ends on
// SIGPWR, and stops itself on SIGVTALRM. For SIGRTMIN, it prints the value, which is one letter.
// With an argument, it moves to a process group of its own.
#define _GNU_SOURCE 1
#include <signal.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

static void say(const char *line)
{
    REQUIRE(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (number == SIGRTMIN) {
        say((char[]){ (char)info->si_value.sival_int, '\n', '\0' });
        return;
    }
    if (number == SIGPWR)
        _exit(0);
    if (number == SIGVTALRM) {
        raise(SIGSTOP);
        return;
    }
    char line[16];
    stpcpy(stpcpy(line, sigabbrev_np(number)), "\n");
    say(line);
}

int main(int argc, char **argv)
{
    (void)argv;
    const int handled[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1,
                            SIGUSR2, SIGALRM, SIGCONT, SIGPWR,   SIGVTALRM,
                            SIGXCPU, SIGABRT, SIGPROF, SIGWINCH, SIGRTMIN };
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++)
        sigaction(handled[i], &action, NULL);
    if (argc > 1)
        setpgid(0, 0);
    printf("ready %d\n", getpid());
    fflush(stdout);
    spin(100);
    return 1;
}
