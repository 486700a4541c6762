// Single-steps a program, and prints how many instructions it ran. Usage: count_steps PROGRAM
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "require.h"

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
        REQUIRE(execv(argv[1], argv + 1) == 0);
    }
    long steps = 0;
    for (int status; waitpid(child, &status, 0) == child && WIFSTOPPED(status); steps++)
        REQUIRE(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) == 0);
    fprintf(stderr, "%ld\n", steps);
    return 0;
}
