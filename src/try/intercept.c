#include "try/intercept.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/strbuf.h"
#include "base/text.h"
#include "target/gvisor.h"
#include "target/procfs.h"
#include "try/notifier.h"

#define WRITING_FLAGS (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)
#define LONGEST_ARGUMENT (128 * KIB)

// Newer than the oldest headers that payoff builds with.
#define NR_FCHMODAT2 452
#define NR_SETXATTRAT 463
#define NR_REMOVEXATTRAT 466

// Arguments count from 1 here, so that 0 means none. With no `path`, `folder` is the file itself.
struct operand {
    uint8_t folder;
    uint8_t path;
};

static const struct file_syscall {
    uint32_t number;
    enum file_action action;
    struct operand first;
    struct operand second;
    uint8_t open_flags;
} file_syscalls[] = {
    { SYS_open, FILE_WRITE, { 0, 1 }, .open_flags = 2 },
    { SYS_openat, FILE_WRITE, { 1, 2 }, .open_flags = 3 },
    { SYS_openat2, FILE_WRITE, .first = { 1, 2 } },
    { SYS_creat, FILE_WRITE, .first = { 0, 1 } },
    { SYS_execve, FILE_EXEC, .first = { 0, 1 } },
    { SYS_execveat, FILE_EXEC, .first = { 1, 2 } },
    { SYS_truncate, FILE_WRITE, .first = { 0, 1 } },
    { SYS_chmod, FILE_WRITE, .first = { 0, 1 } },
    { SYS_fchmod, FILE_WRITE, .first = { 1, 0 } },
    { SYS_fchmodat, FILE_WRITE, .first = { 1, 2 } },
    { NR_FCHMODAT2, FILE_WRITE, .first = { 1, 2 } },
    { SYS_chown, FILE_WRITE, .first = { 0, 1 } },
    { SYS_fchown, FILE_WRITE, .first = { 1, 0 } },
    { SYS_lchown, FILE_ENTRY, .first = { 0, 1 } },
    { SYS_fchownat, FILE_WRITE, .first = { 1, 2 } },
    { SYS_utime, FILE_WRITE, .first = { 0, 1 } },
    { SYS_utimes, FILE_WRITE, .first = { 0, 1 } },
    { SYS_futimesat, FILE_WRITE, .first = { 1, 2 } },
    { SYS_utimensat, FILE_WRITE, .first = { 1, 2 } },
    { SYS_setxattr, FILE_WRITE, .first = { 0, 1 } },
    { SYS_lsetxattr, FILE_ENTRY, .first = { 0, 1 } },
    { SYS_fsetxattr, FILE_WRITE, .first = { 1, 0 } },
    { NR_SETXATTRAT, FILE_WRITE, .first = { 1, 2 } },
    { SYS_removexattr, FILE_WRITE, .first = { 0, 1 } },
    { SYS_lremovexattr, FILE_ENTRY, .first = { 0, 1 } },
    { SYS_fremovexattr, FILE_WRITE, .first = { 1, 0 } },
    { NR_REMOVEXATTRAT, FILE_WRITE, .first = { 1, 2 } },
    { SYS_unlink, FILE_ENTRY, .first = { 0, 1 } },
    { SYS_unlinkat, FILE_ENTRY, .first = { 1, 2 } },
    { SYS_mkdir, FILE_CREATE, .first = { 0, 1 } },
    { SYS_mkdirat, FILE_CREATE, .first = { 1, 2 } },
    { SYS_rmdir, FILE_ENTRY, .first = { 0, 1 } },
    { SYS_mknod, FILE_CREATE, .first = { 0, 1 } },
    { SYS_mknodat, FILE_CREATE, .first = { 1, 2 } },
    { SYS_symlink, FILE_CREATE, .first = { 0, 2 } },
    { SYS_symlinkat, FILE_CREATE, .first = { 2, 3 } },
    { SYS_link, FILE_RENAME, { 0, 1 }, .second = { 0, 2 } },
    { SYS_linkat, FILE_RENAME, { 1, 2 }, .second = { 3, 4 } },
    { SYS_rename, FILE_RENAME, { 0, 1 }, .second = { 0, 2 } },
    { SYS_renameat, FILE_RENAME, { 1, 2 }, .second = { 3, 4 } },
    { SYS_renameat2, FILE_RENAME, { 1, 2 }, .second = { 3, 4 } },
};

VEC_TYPE(filter_vec, struct sock_filter);

static void emit(struct filter_vec *filter, uint16_t code, uint32_t k, uint8_t yes, uint8_t no)
{
    vec_push(filter, (struct sock_filter){ code, yes, no, k });
}

static void load(struct filter_vec *filter, size_t offset)
{
    emit(filter, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

static void answer_if(struct filter_vec *filter, uint16_t test, uint32_t value, uint32_t answer)
{
    emit(filter, (uint16_t)(BPF_JMP | test | BPF_K), value, 0, 1);
    emit(filter, BPF_RET | BPF_K, answer, 0, 0);
}

static void pick(struct filter_vec *filter, const struct file_syscall *call,
                 enum intercept_level level, uint32_t notify)
{
    if (level == INTERCEPT_WRITES && call->open_flags) {
        emit(filter, BPF_JMP | BPF_JEQ | BPF_K, call->number, 0, 4);
        load(filter, offsetof(struct seccomp_data, args[call->open_flags - 1]));
        answer_if(filter, BPF_JSET, WRITING_FLAGS, notify);
        emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
    } else if (level == INTERCEPT_ALL || call->action != FILE_EXEC) {
        answer_if(filter, BPF_JEQ, call->number, notify);
    }
}

static int install(enum intercept_level level, uint32_t notify, unsigned flags)
{
    AUTO_VEC struct filter_vec filter = { 0 };
    load(&filter, offsetof(struct seccomp_data, arch));
    emit(&filter, BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0);
    emit(&filter, BPF_RET | BPF_K, notify | NOTIFIER_FOREIGN_CALL, 0, 0);
    load(&filter, offsetof(struct seccomp_data, nr));
    answer_if(&filter, BPF_JGE, __X32_SYSCALL_BIT, SECCOMP_RET_ERRNO | ENOSYS);
    // A ring opens and removes files with no system call. Programs expect to be refused one.
    answer_if(&filter, BPF_JEQ, SYS_io_uring_setup, SECCOMP_RET_ERRNO | ENOSYS);
    array_foreach (call, file_syscalls)
        pick(&filter, call, level, notify);
    emit(&filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);

    struct sock_fprog program = { (unsigned short)filter.count, filter.items };
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

// Linux has had listeners since 5.0, but they could not let a call go on before 5.5.
static bool has_usable_listeners(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.5") >= 0;
}

int intercept_install(enum intercept_level level)
{
    // Without this, kernels before 5.16 slow the program with a mitigation.
    unsigned flags = gvisor_is_kernel() ? 0 : SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    int listener = has_usable_listeners() ? install(level, SECCOMP_RET_USER_NOTIF,
                                                    flags | SECCOMP_FILTER_FLAG_NEW_LISTENER)
                                          : -1;
    if (listener >= 0)
        return listener;
    listener = notifier_start();
    return listener < 0 || install(level, SECCOMP_RET_TRACE, flags) < 0 ? -1 : listener;
}

static bool read_string(int memory, uint64_t address, struct strbuf *text)
{
    while (text->count <= LONGEST_ARGUMENT) {
        char chunk[256];
        ssize_t size = pread(memory, chunk, sizeof chunk, (off_t)(address + text->count));
        if (size <= 0)
            return false;
        size_t length = strnlen(chunk, (size_t)size);
        strbuf_append(text, chunk, length);
        if (length < (size_t)size)
            return true;
    }
    return false;
}

bool intercept_read_strings(pid_t tid, uint64_t address, struct arena *arena,
                            struct string_vec *strings)
{
    AUTO_FD int memory = procfs_open(tid, 0, "mem");
    for (uint64_t item; pread(memory, &item, sizeof item, (off_t)address) == sizeof item;
         address += sizeof item) {
        AUTO(strbuf_deinit) struct strbuf text = { 0 };
        if (!item || !read_string(memory, item, &text))
            return !item;
        vec_push(strings, arena_strdup(arena, strbuf_text(&text)));
    }
    return false;
}

// These names would mean payoff's own descriptors when payoff looks them up.
static char *as_caller_sees(pid_t tid, const char *path)
{
    static const char *const own_names[][2] = {
        { "/proc/self/", "" },    { "/proc/thread-self/", "" }, { "/dev/fd/", "fd/" },
        { "/dev/stdin", "fd/0" }, { "/dev/stdout", "fd/1" },    { "/dev/stderr", "fd/2" },
    };
    array_foreach (name, own_names) {
        if (text_starts_with(path, (*name)[0]))
            return xasprintf("/proc/%d/%s%s", tid, (*name)[1], path + strlen((*name)[0]));
    }
    return xstrdup(path);
}

// NULL if it cannot be read.
static char *read_path(const struct seccomp_notif *notice, int memory, struct operand operand)
{
    pid_t tid = (pid_t)notice->pid;
    AUTO(strbuf_deinit) struct strbuf given = { 0 };
    uint64_t address = operand.path ? notice->data.args[operand.path - 1] : 0;
    if (address && !read_string(memory, address, &given))
        return NULL;
    if (strbuf_text(&given)[0] == '/')
        return as_caller_sees(tid, strbuf_text(&given));

    int fd = operand.folder ? (int)notice->data.args[operand.folder - 1] : AT_FDCWD;
    AUTO_FREE char *link =
        fd == AT_FDCWD ? xasprintf("/proc/%d/cwd", tid) : xasprintf("/proc/%d/fd/%d", tid, fd);
    char folder[PATH_MAX] = "";
    if (!given.count || readlink(link, folder, sizeof folder - 1) < 0)
        return given.count ? NULL : take(&link);
    return xasprintf("%s/%s", folder, strbuf_text(&given));
}

static const struct file_syscall *find_syscall(const struct seccomp_data *data)
{
    array_foreach (call, file_syscalls) {
        if (data->arch == AUDIT_ARCH_X86_64 && call->number == (uint32_t)data->nr)
            return call;
    }
    return NULL;
}

static bool only_reads(const struct file_syscall *known, const struct seccomp_data *data,
                       int memory)
{
    uint64_t flags = WRITING_FLAGS;
    if (known->open_flags)
        flags = data->args[known->open_flags - 1];
    else if (known->number == SYS_openat2 &&
             pread(memory, &flags, sizeof flags, (off_t)data->args[2]) != sizeof flags)
        return false;
    return !(flags & WRITING_FLAGS);
}

static int judge(const struct seccomp_notif *notice, intercept_handler *handler, void *context)
{
    struct file_call call = { .tid = (pid_t)notice->pid, .action = FILE_OPAQUE };
    const struct file_syscall *known = find_syscall(&notice->data);
    if (!known)
        return handler(context, &call);

    AUTO_FD int memory = procfs_open(call.tid, 0, "mem");
    if (memory < 0 && errno != EACCES && errno != EPERM)
        return ESRCH;
    AUTO_FREE char *path = read_path(notice, memory, known->first);
    AUTO_FREE char *new_path = known->second.path ? read_path(notice, memory, known->second) : NULL;
    call.action = only_reads(known, &notice->data, memory) ? FILE_READ : known->action;
    if (!path || (known->second.path && !new_path)) {
        if (call.action == FILE_READ || call.action == FILE_EXEC)
            return 0;
        call.action = FILE_OPAQUE;
        return memory < 0 ? handler(context, &call) : EFAULT;
    }
    call.path = path;
    call.new_path = new_path;
    call.is_open = known->open_flags || known->number == SYS_openat2 || known->number == SYS_creat;
    call.argv = notice->data.args[known->first.path];
    call.envp = notice->data.args[known->first.path + 1];
    return handler(context, &call);
}

void intercept_serve(int listener, intercept_handler *handler, void *context)
{
    struct seccomp_notif notice = { 0 };
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0) {
        if (notifier_receive(listener, &notice))
            notifier_answer(listener, judge(&notice, handler, context));
        return;
    }
    int errnum = judge(&notice, handler, context);
    struct seccomp_notif_resp answer = { .id = notice.id, .error = -errnum };
    answer.flags = errnum ? 0 : (uint32_t)SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
