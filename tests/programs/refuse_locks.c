// Preloaded, it refuses every file lock with REFUSAL, as some Lustre and NFS mounts do.
#define _GNU_SOURCE 1
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef REFUSAL
#define REFUSAL ENOLCK
#endif

int fcntl64(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (cmd != F_SETLK && cmd != F_SETLKW && cmd != F_GETLK)
        return (int)syscall(SYS_fcntl, fd, cmd, argument);
    errno = REFUSAL;
    return -1;
}

int fcntl(int fd, int cmd, ...) __attribute__((alias("fcntl64")));

int flock(int fd, int operation)
{
    (void)fd;
    (void)operation;
    errno = REFUSAL;
    return -1;
}
