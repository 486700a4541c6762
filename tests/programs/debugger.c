// Attaches to a busy child again and again, which fails if the child has a tracer already.
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

int main(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        spin(100);
    }
    for (int i = 0; i < 200; i++) {
        REQUIRE(ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0);
        REQUIRE(ptrace(PTRACE_INTERRUPT, child, NULL, NULL) == 0);
        REQUIRE(waitpid(child, NULL, 0) == child);
        REQUIRE(ptrace(PTRACE_DETACH, child, NULL, NULL) == 0);
        spin(0.0005);
    }
}
