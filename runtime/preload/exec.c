#include "runtime/preload/exec.h"

#include <spawn.h>
#include <stdarg.h>
#include <unistd.h>

#include "runtime/preload/any_glibc.h"
#include "runtime/preload/inherit.h"
#include "runtime/preload/preload.h"

#define FIRST_VERSION "GLIBC_2.2.5"
#define SPAWN_VERSION "GLIBC_2.15" // as in exports.map; the first ran unknown files with a shell

typedef int spawn_function(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const *arguments,
                           char *const *environment);

static struct {
    int (*execve)(const char *path, char *const *arguments, char *const *environment);
    int (*execvpe)(const char *file, char *const *arguments, char *const *environment);
    int (*execv)(const char *path, char *const *arguments);
    int (*execvp)(const char *file, char *const *arguments);
    spawn_function *posix_spawn;
    spawn_function *posix_spawnp;
} real;

// Before glibc 2.36, asking by name alone gave the oldest version.
static void *find_next(const char *name, const char *version, bool *is_c_librarys)
{
    void *next = glibc_find_next(name);
    void *current = glibc_find_version(name, version);
    if (next == current || next == glibc_find_version(name, FIRST_VERSION))
        return current;
    *is_c_librarys = false;
    return next;
}

bool exec_find_real(void)
{
    bool is_c_librarys = true;
    real.execv = find_next("execv", FIRST_VERSION, &is_c_librarys);
    real.execvp = find_next("execvp", FIRST_VERSION, &is_c_librarys);
    real.execvpe = glibc_find_next("execvpe");
    real.posix_spawn = find_next("posix_spawn", SPAWN_VERSION, &is_c_librarys);
    real.posix_spawnp = find_next("posix_spawnp", SPAWN_VERSION, &is_c_librarys);
    real.execve = find_next("execve", FIRST_VERSION, &is_c_librarys);
    return is_c_librarys;
}

// Another library's constructor may come before this one's.
static void find_real_once(void)
{
    if (!real.execve)
        exec_find_real();
}

// If this returns, the caller makes the call that was asked for, which fails as it would have.
static void execute_with_library(const char *file, bool searches, char *const *arguments,
                                 char *const *environment)
{
    find_real_once();
    struct inheritance inheritance;
    if (!inherit_prepare(&inheritance, file, searches, arguments, environment))
        return;
    char *extended[inheritance.environment_size];
    inherit_environment(&inheritance, environment, extended);
    real.execve(inheritance.path, arguments, extended);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    execute_with_library(path, false, argv, envp);
    return real.execve(path, argv, envp);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    execute_with_library(file, true, argv, envp);
    return real.execvpe(file, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    execute_with_library(path, false, argv, environ);
    return real.execv(path, argv);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    execute_with_library(file, true, argv, environ);
    return real.execvp(file, argv);
}

static int execute_list(int (*execute)(const char *, char *const *), const char *file,
                        const char *first, va_list rest)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return execute(file, arguments);
}

EXPORTED int execl(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = execute_list(execv, path, arg, rest);
    va_end(rest);
    return result;
}

EXPORTED int execlp(const char *file, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = execute_list(execvp, file, arg, rest);
    va_end(rest);
    return result;
}

// An action may change the directory, and with it the meaning of a relative path.
static int spawn(bool searches, pid_t *pid, const char *file,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const *arguments, char *const *environment)
{
    find_real_once();
    struct inheritance inheritance;
    if (!inherit_prepare(&inheritance, file, searches, arguments, environment) ||
        (inheritance.path[0] != '/' && actions && actions->__used)) {
        spawn_function *asked = searches ? real.posix_spawnp : real.posix_spawn;
        return asked(pid, file, actions, attributes, arguments, environment);
    }
    char *extended[inheritance.environment_size];
    inherit_environment(&inheritance, environment, extended);
    return real.posix_spawn(pid, inheritance.path, actions, attributes, arguments, extended);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return spawn(false, pid, path, file_actions, attrp, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return spawn(true, pid, file, file_actions, attrp, argv, envp);
}
