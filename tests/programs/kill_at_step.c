// Preloaded into payoff: kills it as it comes to its Nth ptrace request, counted from when it
// first saves a thread's vector registers, which only a snapshot does. N is $KILL_AT_STEP.
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

#define PTRACE_POKEDATA 5
#define PTRACE_GETREGSET 0x4204

static long steps_left = -1;
static int has_begun;

__attribute__((constructor)) static void read_step(void)
{
    if (getenv("KILL_AT_STEP"))
        steps_left = atol(getenv("KILL_AT_STEP"));
    unsetenv("KILL_AT_STEP");
}

long ptrace(int request, int tid, void *address, void *data)
{
    has_begun |= request == PTRACE_GETREGSET;
    if (has_begun && request != PTRACE_POKEDATA && steps_left-- == 0)
        raise(SIGKILL);
    long (*real)(int, int, void *, void *) = dlsym(RTLD_NEXT, "ptrace");
    return real(request, tid, address, data);
}
