#include "target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "target/gvisor.h"

#define PATH_SIZE 96
#define FILE_LIMIT (256 * MIB)
#define NS_PER_CLOCK_TICK (10 * NS_PER_MS) // USER_HZ is 100 on x86-64, whatever the kernel's own

// Fields of the stat file, numbered as in proc(5).
enum stat_field {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_CHILDREN_MINOR_FAULTS = 11,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_CHILDREN_USER_TIME = 16,
    STAT_CHILDREN_SYSTEM_TIME = 17,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_CODE_START = 26,
    STAT_STACK_START = 28,
    STAT_CPU = 39,
    STAT_ARGUMENTS_START = 48,
    STAT_ARGUMENTS_END = 49,
    STAT_FIELD_LIMIT,
};

DEFINE_AUTO_PTR(DIR, closedir)

static void make_path(pid_t pid, pid_t tid, const char *name, char path[PATH_SIZE])
{
    if (tid)
        snprintf(path, PATH_SIZE, "/proc/%d/task/%d/%s", pid, tid, name);
    else
        snprintf(path, PATH_SIZE, "/proc/%d/%s", pid, name);
}

int procfs_open(pid_t pid, pid_t tid, const char *name)
{
    char path[PATH_SIZE];
    make_path(pid, tid, name, path);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int procfs_keep_open(pid_t pid, pid_t tid, const char *name, size_t *spare_fds, int *kept,
                     int *temporary)
{
    if (*kept >= 0)
        return *kept;
    int fd = procfs_open(pid, tid, name);
    if (fd >= 0 && *spare_fds) {
        --*spare_fds;
        *kept = fd;
    } else {
        *temporary = fd;
    }
    return fd;
}

static bool read_whole(pid_t pid, pid_t tid, const char *name, struct strbuf *contents)
{
    char path[PATH_SIZE];
    make_path(pid, tid, name, path);
    struct error *error = file_read(path, FILE_LIMIT, contents);
    int errnum = error ? error->errnum : 0;
    bool is_read = succeeded(error);
    strbuf_text(contents);
    errno = errnum;
    return is_read;
}

static bool read_line_from(int fd, char *line, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, line, size - 1, 0);
    if (length <= 0)
        return false;
    line[length] = '\0';
    return true;
}

uint64_t mapping_protection(const struct mapping *mapping)
{
    return (mapping->is_readable ? PROT_READ : 0) | (mapping->is_writable ? PROT_WRITE : 0) |
           (mapping->is_executable ? PROT_EXEC : 0);
}

void mapping_list_deinit(struct mapping_list *list)
{
    vec_deinit(list);
    arena_deinit(&list->paths);
    *list = (struct mapping_list){ 0 };
}

// Reads a number and the character after it, which must be `end`.
static bool take_number(char **text, int base, char end, uint64_t *number)
{
    *number = strtoull(*text, text, base);
    return *(*text)++ == end;
}

// A line reads "START-END ACCESS OFFSET MAJOR:MINOR INODE PATH". The ptrace sampler reads so many
// that sscanf() would cost more than the kernel's writing them.
static void add_mapping(struct mapping_list *list, char *line)
{
    struct mapping mapping = { 0 };
    if (!take_number(&line, 16, '-', &mapping.start) || !take_number(&line, 16, ' ', &mapping.end))
        return;
    const char *access = strsep(&line, " ");
    uint64_t major, minor;
    if (!line || strlen(access) != 4 || !take_number(&line, 16, ' ', &mapping.offset) ||
        !take_number(&line, 16, ':', &major) || !take_number(&line, 16, ' ', &minor))
        return;
    mapping.inode = strtoull(line, &line, 10);
    mapping.device = makedev((unsigned)major, (unsigned)minor);
    mapping.is_readable = access[0] == 'r';
    mapping.is_writable = access[1] == 'w';
    mapping.is_executable = access[2] == 'x';
    mapping.is_shared = access[3] == 's';
    mapping.path = arena_strdup(&list->paths, line + strspn(line, " "));
    if (!*mapping.path && mapping.is_executable && gvisor_is_kernel() && list->count &&
        text_equal(vec_last(list)->path, "[vvar]"))
        mapping.path = "[vdso]";
    vec_push(list, mapping);
}

bool procfs_maps(pid_t pid, struct mapping_list *list)
{
    mapping_list_deinit(list);
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    if (!read_whole(pid, 0, "maps", &contents))
        return false;
    for (char *rest = contents.items; rest;)
        add_mapping(list, strsep(&rest, "\n"));
    return true;
}

static bool list_numbered(const char *path, struct pid_vec *numbers)
{
    AUTO_PTR(closedir) DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
        if (number > 0)
            vec_push(numbers, number);
    }
    return true;
}

bool procfs_threads(pid_t pid, struct pid_vec *tids)
{
    char path[PATH_SIZE];
    make_path(pid, 0, "task", path);
    return list_numbered(path, tids);
}

static bool search_for_children(pid_t pid, struct pid_vec *children)
{
    AUTO_VEC struct pid_vec all = { 0 };
    if (!list_numbered("/proc", &all))
        return false;
    vec_foreach (other, &all) {
        uint64_t parent;
        if (procfs_status_field(*other, 0, "PPid", 10, &parent) && (pid_t)parent == pid)
            vec_push(children, *other);
    }
    return true;
}

bool procfs_children(pid_t pid, pid_t tid, struct pid_vec *children)
{
    if (gvisor_is_kernel()) // it has no such file, so all count as the first thread's
        return tid != pid || search_for_children(pid, children);
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    if (!read_whole(pid, tid, "children", &contents))
        return false;
    char *rest = contents.items;
    for (long child; rest && (child = strtol(rest, &rest, 10)) > 0;)
        vec_push(children, (pid_t)child);
    return true;
}

static bool read_words(pid_t pid, struct strbuf *words)
{
    if (!read_whole(pid, 0, "cmdline", words))
        return false;
    while (words->count && !*vec_last(words))
        words->count--;
    return words->count;
}

char *procfs_quoted_command(pid_t pid)
{
    AUTO(strbuf_deinit) struct strbuf words = { 0 };
    if (!read_words(pid, &words))
        return NULL;
    struct strbuf command = { 0 };
    const char *text = strbuf_text(&words);
    for (size_t at = 0; at < words.count; at += strlen(text + at) + 1)
        text_add_shell_word(&command, text + at);
    return strbuf_take(&command);
}

char *procfs_command(pid_t pid)
{
    AUTO(strbuf_deinit) struct strbuf command = { 0 };
    if (!read_words(pid, &command))
        return NULL;
    vec_foreach (character, &command) {
        if (!*character)
            *character = ' ';
    }
    return strbuf_take(&command);
}

char *procfs_getenv(pid_t pid, const char *name)
{
    AUTO(strbuf_deinit) struct strbuf all = { 0 };
    if (!read_whole(pid, 0, "environ", &all))
        return NULL;
    AUTO_FREE char *prefix = xasprintf("%s=", name);
    for (size_t at = 0; at < all.count; at += strlen(all.items + at) + 1) {
        if (text_starts_with(all.items + at, prefix))
            return xstrdup(all.items + at + strlen(prefix));
    }
    return NULL;
}

bool procfs_stat_from(int fd, struct task_stat *stat)
{
    char line[2 * KIB];
    if (!read_line_from(fd, line, sizeof line))
        return false;
    // The name may hold anything, parentheses included.
    const char *name = strchr(line, '(');
    char *rest = strrchr(line, ')');
    if (!name || !rest || strlen(rest) < strlen(") R"))
        return false;
    *stat = (struct task_stat){ .state = rest[2] };
    memcpy(stat->name, name + 1, MIN((size_t)(rest - name - 1), sizeof stat->name - 1));

    uint64_t fields[STAT_FIELD_LIMIT];
    rest += strlen(") R");
    for (int i = STAT_PARENT; i < STAT_FIELD_LIMIT; i++)
        fields[i] = strtoull(rest, &rest, 10);
    stat->parent_pid = (pid_t)fields[STAT_PARENT];
    stat->flags = (unsigned)fields[STAT_FLAGS];
    stat->thread_count = (unsigned)fields[STAT_THREADS];
    stat->cpu = (int)fields[STAT_CPU];
    stat->page_faults = fields[STAT_MINOR_FAULTS] + fields[STAT_MAJOR_FAULTS];
    stat->has_reaped = fields[STAT_CHILDREN_MINOR_FAULTS];
    stat->user_time = fields[STAT_USER_TIME] * NS_PER_CLOCK_TICK;
    stat->system_time = fields[STAT_SYSTEM_TIME] * NS_PER_CLOCK_TICK;
    stat->children_user_time = fields[STAT_CHILDREN_USER_TIME] * NS_PER_CLOCK_TICK;
    stat->children_system_time = fields[STAT_CHILDREN_SYSTEM_TIME] * NS_PER_CLOCK_TICK;
    stat->start_time = fields[STAT_START_TIME] * NS_PER_CLOCK_TICK;
    stat->stack_start = fields[STAT_STACK_START];
    stat->code_start = fields[STAT_CODE_START];
    stat->arguments_start = fields[STAT_ARGUMENTS_START];
    stat->arguments_end = fields[STAT_ARGUMENTS_END];
    if (gvisor_is_kernel())
        gvisor_complete_stat((pid_t)strtol(line, NULL, 10), stat);
    return true;
}

bool procfs_stat(pid_t pid, pid_t tid, struct task_stat *stat)
{
    AUTO_FD int fd = procfs_open(pid, tid, "stat");
    return procfs_stat_from(fd, stat);
}

uint64_t procfs_age(const struct task_stat *stat)
{
    uint64_t now = clock_read(CLOCK_BOOTTIME);
    return now - MIN(stat->start_time, now);
}

// A traced process stays in its stop until the tracer has seen the SIGCONT that ends it.
static bool is_being_continued(pid_t pid)
{
    uint64_t pending = 0;
    procfs_status_field(pid, 0, "ShdPnd", 16, &pending);
    return pending >> (SIGCONT - 1) & 1;
}

bool procfs_is_stopped(pid_t pid)
{
    // The first thread may have ended long ago, and then says nothing of the others.
    AUTO_VEC struct pid_vec tids = { 0 };
    procfs_threads(pid, &tids);
    vec_foreach (tid, &tids) {
        struct task_stat stat;
        if (procfs_stat(pid, *tid, &stat) && stat.state != 'Z')
            return stat.state == 'T' || (stat.state == 't' && !is_being_continued(pid));
    }
    return false;
}

bool procfs_schedule_from(int fd, struct task_schedule *schedule)
{
    char line[96];
    // A kernel that has the file but keeps no such figures gives three zeros.
    if (!read_line_from(fd, line, sizeof line) || text_equal(line, "0 0 0\n"))
        return false;
    char *rest = line;
    schedule->cpu_time = strtoull(rest, &rest, 10);
    schedule->queue_time = strtoull(rest, &rest, 10);
    schedule->turns = strtoull(rest, &rest, 10);
    return true;
}

bool procfs_syscall_from(int fd, struct task_syscall *call)
{
    char line[256];
    if (!read_line_from(fd, line, sizeof line))
        return false;
    char *rest;
    *call = (struct task_syscall){ .number = strtoll(line, &rest, 10) };
    call->is_running = rest == line;
    if (call->is_running)
        return true;
    uint64_t arguments[6] = { 0 };
    for (size_t i = 0; call->number >= 0 && i < ARRAY_SIZE(arguments); i++)
        arguments[i] = strtoull(rest, &rest, 16);
    call->first_argument = arguments[0];
    call->sp = strtoull(rest, &rest, 16);
    call->ip = strtoull(rest, &rest, 16);
    return true;
}

bool procfs_cpu_time(pid_t pid, pid_t tid, uint64_t *cpu_time)
{
    AUTO_FD int fd = procfs_open(pid, tid, "schedstat");
    struct task_schedule schedule;
    if (!procfs_schedule_from(fd, &schedule))
        return false;
    *cpu_time = schedule.cpu_time;
    return true;
}

bool procfs_status_field(pid_t pid, pid_t tid, const char *field, int base, uint64_t *value)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    if (!read_whole(pid, tid, "status", &contents))
        return false;
    AUTO_FREE char *label = xasprintf("\n%s:", field);
    const char *line = strstr(strbuf_text(&contents), label);
    if (line)
        *value = strtoull(line + strlen(label), NULL, base);
    return line != NULL;
}

// The last of the numbers on a line of the status file, or `otherwise` if there is no such line.
static unsigned long last_number(const char *status, const char *label, unsigned long otherwise)
{
    const char *line = strstr(status, label);
    if (!line)
        return otherwise;
    const char *tab = memrchr(line, '\t', (size_t)(strchrnul(line + 1, '\n') - line));
    return tab ? strtoul(tab, NULL, 10) : otherwise;
}

bool procfs_identity(pid_t pid, struct task_identity *identity)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    if (!read_whole(pid, 0, "status", &contents))
        return false;
    identity->inner_pid = (pid_t)last_number(contents.items, "\nNStgid:", (unsigned long)pid);
    identity->file_owner = (uid_t)last_number(contents.items, "\nUid:", 0);
    return true;
}

static struct cpu_times parse_cpu_line(char *numbers)
{
    enum {
        CPU,
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        IRQ,
        SOFTIRQ,
        STEAL,
        FIELD_COUNT
    };
    uint64_t fields[FIELD_COUNT];
    array_foreach (field, fields)
        *field = strtoull(numbers, &numbers, 10);
    return (struct cpu_times){
        .cpu = (int)fields[CPU],
        .busy = (fields[USER] + fields[NICE] + fields[SYSTEM]) * NS_PER_CLOCK_TICK,
        .idle = (fields[IDLE] + fields[IOWAIT]) * NS_PER_CLOCK_TICK,
        .stolen = fields[STEAL] * NS_PER_CLOCK_TICK,
    };
}

void procfs_cpu_times(struct cpu_times_vec *cpus)
{
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    AUTO_VEC struct string_vec lines = { 0 };
    if (succeeded(file_read("/proc/stat", FILE_LIMIT, &contents)))
        text_split_lines(&contents, &lines);
    vec_foreach (line, &lines) {
        if (text_starts_with(*line, "cpu") && !text_starts_with(*line, "cpu "))
            vec_push(cpus, parse_cpu_line((char *)*line + strlen("cpu")));
    }
}
