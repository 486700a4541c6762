// What stands in for the parts that a statically linked payoff must do without.
#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

// A library of the host's would bring a second C library with it. Those that ask are hwloc, for its
// plugins, and the client of debuginfod, and both can do without.
void *load_nothing(void) __asm__("__wrap_dlopen");
void *load_nothing(void)
{
    return NULL;
}

// Older container runtimes refuse clone3 with EPERM, and the C library then starts no thread. After
// ENOSYS it uses clone.
int refuse_clone3(void) __asm__("__wrap___clone3");
int refuse_clone3(void)
{
    errno = ENOSYS;
    return -1;
}

// They refuse faccessat2 likewise. The one flag in use, AT_EACCESS, matters only to setuid
// programs.
int check_access(int folder, const char *path, int mode) __asm__("__wrap_faccessat");
int check_access(int folder, const char *path, int mode)
{
    return (int)syscall(SYS_faccessat, folder, path, mode);
}

int check_access_in_libc(int folder, const char *path, int mode) __asm__("__wrap___faccessat")
    __attribute__((alias("__wrap_faccessat")));

// hwloc would ask libudev about disks and network cards, if payoff wanted those.
void *udev_new(void)
{
    return NULL;
}

void *udev_unref(void) __attribute__((alias("udev_new")));
void *udev_device_new_from_subsystem_sysname(void) __attribute__((alias("udev_new")));
void *udev_device_get_property_value(void) __attribute__((alias("udev_new")));
void *udev_device_unref(void) __attribute__((alias("udev_new")));
