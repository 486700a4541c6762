// Sends itself numbered signals as fast as it can. Each must arrive once, with its number.
#include <signal.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

static volatile int latest;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    REQUIRE(info->si_value.sival_int == latest + 1 && info->si_pid == getpid());
    latest++;
}

int main(void)
{
    struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
    sigaction(SIGRTMIN, &action, NULL);
    for (int sent = 1; thread_seconds() < 0.2; sent++) {
        sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_int = sent });
        REQUIRE(latest == sent);
    }
}
