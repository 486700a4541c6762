// Preloaded, it refuses every file lock with REFUSAL, as some Lustre and NFS mounts do.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

int fcntl64(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (command != F_SETLK && command != F_SETLKW && command != F_GETLK)
        return (int)syscall(SYS_fcntl, fd, command, argument);
    errno = REFUSAL;
    return -1;
}

int fcntl(int fd, int command, ...) __attribute__((alias("fcntl64")));

int flock(int fd, int operation)
{
    errno = REFUSAL;
    return -1;
}
