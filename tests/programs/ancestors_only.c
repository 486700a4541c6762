// Preloaded into payoff, this keeps its agents from attaching, as Yama does for the descendants of
// the program.
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

long ptrace(int request, pid_t tid, void *address, void *data)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, "tracing-agent") != 0)
        return syscall(SYS_ptrace, request, tid, address, data);
    errno = EPERM;
    return -1;
}
