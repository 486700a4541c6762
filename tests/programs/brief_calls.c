// Works for a few microseconds between system calls that take far less.
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

static volatile double value = 1;

int main(void)
{
    while (thread_seconds() < 1) {
        for (int call = 0; call < 1000; call++) {
            for (int i = 0; i < 600; i++)
                value = value * 0.5 + 1;
            syscall(SYS_getppid);
        }
    }
    return 0;
}
