// Asks its parent to trace it, as anti-debugging code does, and then does what would stop a tracee.
// Usage: trace_me signal|exec|thread
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "require.h"

static volatile sig_atomic_t was_handled;

static void handle(int number)
{
    was_handled = number == SIGUSR1;
}

// A sampler may be attached for a moment.
static void *ask_to_be_traced(void *unused)
{
    while (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
        usleep(1000);
    return unused;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "thread") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, ask_to_be_traced, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(argv[1], "exec") == 0) {
        ask_to_be_traced(NULL);
        execlp("echo", "echo", "done", (char *)NULL);
    } else {
        ask_to_be_traced(NULL);
        signal(SIGUSR1, handle);
        raise(SIGUSR1);
        REQUIRE(was_handled);
    }
    puts("done");
}
