#include "target/gvisor.h"

#include <elf.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define SYSCALL_TRAP (SIGTRAP | 0x80)
#define NO_SUCH_SIGNAL 0x7f
#define TABLE_LIMIT (64 * MIB)

static bool is_gvisor;

// Linux has had the first of these files since 2.6.27, and always shows a process the second.
static void identify_kernel(void)
{
    is_gvisor = access("/proc/self/personality", F_OK) < 0 && access("/proc/self/auxv", F_OK) == 0;
}

bool gvisor_is_kernel(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, identify_kernel);
    return is_gvisor;
}

void gvisor_complete_stat(pid_t tid, struct task_stat *stat)
{
    stat->cpu = -1;
    Elf64_auxv_t entries[64] = { 0 };
    AUTO_FD int fd = procfs_open(tid, 0, "auxv");
    if (fd < 0 || read(fd, entries, sizeof entries) < 0)
        return;
    array_foreach (entry, entries) {
        if (entry->a_type == AT_ENTRY)
            stat->code_start = entry->a_un.a_val;
        else if (entry->a_type == AT_RANDOM)
            stat->stack_start = entry->a_un.a_val;
    }
}

static void describe_stop(siginfo_t *info)
{
    siginfo_t cause;
    if (ptrace(PTRACE_GETSIGINFO, info->si_pid, NULL, &cause) < 0) {
        info->si_code = CLD_STOPPED;
        info->si_status = SIGSTOP;
        return;
    }
    bool is_event = cause.si_code > 0xff;
    bool is_call = cause.si_signo == SIGTRAP && cause.si_code == SYSCALL_TRAP;
    info->si_code = CLD_TRAPPED;
    info->si_status = is_event || is_call ? cause.si_code : cause.si_signo;
}

void gvisor_mend_wait(siginfo_t *info)
{
    bool is_false_death = info->si_code != CLD_EXITED && info->si_status == NO_SUCH_SIGNAL;
    if (is_false_death && info->si_code == CLD_DUMPED) {
        info->si_code = CLD_CONTINUED;
        info->si_status = SIGCONT;
    } else if (is_false_death || info->si_code == CLD_TRAPPED) {
        describe_stop(info);
    }
}

// `format` reads an inode from those lines of the table that are of stream sockets.
static bool lists_socket(const char *table, const char *format, ino_t inode)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    AUTO_VEC struct string_vec lines = { 0 };
    if (succeeded(file_read(table, TABLE_LIMIT, &contents)))
        text_split_lines(&contents, &lines);
    vec_foreach (line, &lines) {
        ino_t listed;
        if (sscanf(*line, format, &listed) == 1 && listed == inode)
            return true;
    }
    return false;
}

bool gvisor_is_stream_socket(const char *path)
{
    static const char tcp_line[] = "%*s %*s %*s %*s %*s %*s %*s %*s %*s %lu";
    struct stat status;
    return stat(path, &status) == 0 &&
           (lists_socket("/proc/net/unix", "%*s %*s %*s %*s 0001 %*s %lu", status.st_ino) ||
            lists_socket("/proc/net/tcp", tcp_line, status.st_ino) ||
            lists_socket("/proc/net/tcp6", tcp_line, status.st_ino));
}
