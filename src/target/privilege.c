#include "target/privilege.h"

#include <elf.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/alloc.h"
#include "target/memory.h"
#include "target/procfs.h"
#include "target/tracee.h"

#define WORD sizeof(uint64_t)

// Goes over the entry point of the image that is about to be replaced.
static const uint8_t exec_code[3 * WORD] = {
    0xb8, 59,   0, 0, 0, // mov eax, SYS_execve
    0x0f, 0x05,          // syscall
    0xbf, 126,  0, 0, 0, // mov edi, 126
    0xb8, 231,  0, 0, 0, // mov eax, SYS_exit_group
    0x0f, 0x05,          // syscall
};

struct error *privilege_advise(struct error *error, const char *capability, const char *setting)
{
    if (geteuid() != 0)
        return error_advise(error, "Run payoff as root, or: sudo sysctl %s", setting);
    return error_advise(error,
                        "Root lacks CAP_%s here. Start the container with --cap-add %s, or on "
                        "its host: sysctl %s",
                        capability, capability, setting);
}

static bool is_trusted_tracer(void)
{
    uint64_t capabilities = 0;
    procfs_status_field(getpid(), 0, "CapEff", 16, &capabilities);
    return capabilities >> CAP_SYS_PTRACE & 1;
}

static bool may_confer_privilege(pid_t pid)
{
    AUTO_FREE char *executable = xasprintf("/proc/%d/exe", pid);
    struct stat status;
    if (stat(executable, &status) < 0)
        return true;
    return (status.st_mode & (S_ISUID | S_ISGID)) ||
           getxattr(executable, "security.capability", NULL, 0) > 0;
}

bool privilege_is_at_stake(pid_t pid)
{
    // A process that has renounced new privileges, as it must to confine itself, has lost none.
    uint64_t has_renounced = 0;
    procfs_status_field(pid, 0, "NoNewPrivs", 10, &has_renounced);
    return !has_renounced && may_confer_privilege(pid) && !is_trusted_tracer();
}

// The name that was given to exec, or 0.
static uint64_t address_of_exec_name(pid_t pid)
{
    AUTO_FD int fd = procfs_open(pid, 0, "auxv");
    for (Elf64_auxv_t entry; read(fd, &entry, sizeof entry) == sizeof entry;) {
        if (entry.a_type == AT_EXECFN)
            return entry.a_un.a_val;
    }
    return 0;
}

// The name may instead be a script's, or lead through a descriptor that the exec has closed.
static bool names_the_executable(pid_t pid, uint64_t name_address)
{
    char name[PATH_MAX] = "";
    memory_read(pid, name_address, name, sizeof name - 1);
    AUTO_FREE char *named = xasprintf("/proc/%d/%s/%s", pid, name[0] == '/' ? "root" : "cwd", name);
    AUTO_FREE char *executable = xasprintf("/proc/%d/exe", pid);
    struct stat a, b;
    return stat(named, &a) == 0 && stat(executable, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool aim_at_file(pid_t pid, struct user_regs_struct *regs)
{
    static const char own_file[2 * WORD] = "/proc/self/exe";
    regs->rdi = address_of_exec_name(pid);
    if (names_the_executable(pid, regs->rdi))
        return true;
    regs->rdi = regs->rsp - sizeof own_file;
    return tracee_write(pid, regs->rdi, own_file, sizeof own_file);
}

// A new stack holds argc, then the arguments and NULL, then the environment and NULL.
static bool aim_at_arguments(pid_t pid, struct user_regs_struct *regs)
{
    uint64_t count;
    if (memory_read(pid, regs->rsp, &count, WORD) != WORD)
        return false;
    regs->rsi = regs->rsp + WORD;
    regs->rdx = regs->rsi + (count + 1) * WORD;
    return true;
}

struct error *privilege_repeat_exec(pid_t pid)
{
    struct user_regs_struct regs;
    if (tracee_get_regs(pid, &regs) && regs_are_64_bit(&regs) && aim_at_file(pid, &regs) &&
        aim_at_arguments(pid, &regs) && tracee_write(pid, regs.rip, exec_code, sizeof exec_code) &&
        tracee_set_regs(pid, &regs))
        return NULL;
    struct task_stat stat;
    if (!procfs_stat(pid, 0, &stat) || stat.state != 't')
        return NULL; // it was killed meanwhile
    return error_new("%s (pid %d) started just as it was being sampled. If its file is setuid or "
                     "has capabilities, it ran without them; run it again",
                     stat.name, pid);
}
