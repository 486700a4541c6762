#include "record/ptrace/tasks.h"

#include "base/clock.h"
#include "base/text.h"

#define PF_FORKNOEXEC 0x40
#define MOST_FDS 4096
#define FEW_FDS 64

void ptrace_tasks_init(struct ptrace_tasks *tasks, struct feed *feed)
{
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    *tasks = (struct ptrace_tasks){
        .feed = feed,
        .clocks = clocks_create(feed, true),
        .spaces = spaces_create(),
        .spare_fds = MIN(open_files.rlim_cur / 4, MOST_FDS),
    };
    tasks->wait_poller = wait_poller_create(feed, tasks->spaces);
    feed_follow_spaces(feed, tasks->spaces);
}

static void close_file(struct ptrace_tasks *tasks, int *fd)
{
    if (*fd < 0)
        return;
    close(take_fd(fd));
    tasks->spare_fds++;
}

static void close_files(struct ptrace_tasks *tasks, struct thread *thread)
{
    close_file(tasks, &thread->stat_fd);
    close_file(tasks, &thread->schedule_fd);
}

void ptrace_tasks_deinit(struct ptrace_tasks *tasks)
{
    vec_foreach (entry, &tasks->threads) {
        close_files(tasks, entry->value);
        free(entry->value);
    }
    vec_foreach (entry, &tasks->processes)
        free(entry->value);
    thread_table_deinit(&tasks->threads);
    process_table_deinit(&tasks->processes);
    trace_hazard_cache_deinit(&tasks->trace_hazards);
    wait_poller_destroy(tasks->wait_poller);
    spaces_destroy(tasks->spaces);
    clocks_destroy(tasks->clocks);
}

struct thread *ptrace_tasks_thread(const struct ptrace_tasks *tasks, pid_t tid)
{
    struct thread **thread = thread_table_find(&tasks->threads, tid);
    return thread ? *thread : NULL;
}

struct process *ptrace_tasks_process(const struct ptrace_tasks *tasks, pid_t pid)
{
    struct process **process = process_table_find(&tasks->processes, pid);
    return process ? *process : NULL;
}

static void post(struct ptrace_tasks *tasks, const struct thread *thread, enum task_change change)
{
    pid_t pid = thread->process->pid;
    bool is_new_program = change == TASK_EXECUTED || (change == TASK_BEGAN && thread->tid == pid);
    AUTO_FREE char *command = is_new_program ? procfs_command(pid) : NULL;
    struct task_event event = {
        .change = change,
        .time = clock_now(),
        .pid = pid,
        .tid = thread->tid,
        .parent_pid = thread->tid == pid ? thread->stat.parent_pid : pid,
        .name = thread->stat.name,
        .command = command,
    };
    feed_task(tasks->feed, &event);
}

static struct process_layout layout_of(const struct task_stat *stat)
{
    return (struct process_layout){ stat->stack_start, stat->code_start,
                                    stat->flags & PF_FORKNOEXEC };
}

// A task has no code in the midst of an exec, and once it is exiting.
static void start_program(struct process *process, const struct task_stat *stat)
{
    *process = (struct process){
        .pid = process->pid,
        .thread_count = process->thread_count,
        .has_tracing_ancestor = process->has_tracing_ancestor,
        .layout = stat->code_start ? layout_of(stat) : (struct process_layout){ 0 },
    };
    memcpy(process->name, stat->name, sizeof process->name);
}

static const struct trace_hazard *inspect(struct ptrace_tasks *tasks, struct process *process)
{
    if (!process->is_inspected)
        process->trace_hazard = trace_hazard_of(&tasks->trace_hazards, process->pid);
    process->is_inspected = true;
    return &process->trace_hazard;
}

static bool may_trace_its_children(struct ptrace_tasks *tasks, pid_t pid)
{
    struct thread *thread = ptrace_tasks_thread(tasks, pid);
    if (!thread)
        return false;
    ptrace_tasks_read_stat(tasks, thread); // it may have made an exec since the last tick
    return thread->process->has_tracing_ancestor || inspect(tasks, thread->process)->may_trace;
}

static struct process *add_process(struct ptrace_tasks *tasks, pid_t pid,
                                   const struct task_stat *stat)
{
    struct process *process = new_object(struct process);
    process->pid = pid;
    process->has_tracing_ancestor = may_trace_its_children(tasks, stat->parent_pid);
    start_program(process, stat);
    *process_table_get(&tasks->processes, pid, NULL) = process;
    return process;
}

// A first thread that has exited lingers, and stands for its process until the others end too.
static bool has_ended(pid_t pid, pid_t tid, const struct task_stat *stat)
{
    return (stat->state == 'Z' || stat->state == 'X') && (tid != pid || stat->thread_count <= 1);
}

void ptrace_tasks_add(struct ptrace_tasks *tasks, pid_t pid, pid_t tid)
{
    struct process *process = ptrace_tasks_process(tasks, pid);
    struct task_stat stat;
    if (ptrace_tasks_thread(tasks, tid) || (!process && tid != pid) ||
        !procfs_stat(pid, tid, &stat))
        return;
    if (pid == getpid()) // as when it watches the shell that started it
        return;
    // The first process is always added, for its time must be charged to something.
    if (tasks->processes.count && has_ended(pid, tid, &stat))
        return;
    struct thread *thread = new_object(struct thread);
    *thread = (struct thread){ .tid = tid, .stat_fd = -1, .schedule_fd = -1, .stat = stat };
    thread->process = process ? process : add_process(tasks, pid, &stat);
    thread->process->thread_count++;
    *thread_table_get(&tasks->threads, tid, NULL) = thread;
    post(tasks, thread, TASK_BEGAN);
    clocks_begin_thread(tasks->clocks, pid, tid);
    wait_poller_begin_thread(tasks->wait_poller, pid, tid, 0);
}

static void tally(struct ptrace_tasks *tasks, struct thread *thread)
{
    uint64_t cpu_time = thread->schedule.cpu_time;
    if (tasks->is_collecting)
        clocks_add_total(tasks->clocks, thread->tid,
                         cpu_time - MIN(thread->tallied_time, cpu_time));
    thread->tallied_time = thread->charged_time = cpu_time;
}

void ptrace_tasks_set_collecting(struct ptrace_tasks *tasks, bool is_on)
{
    vec_foreach (entry, &tasks->threads) {
        ptrace_tasks_read_schedule(tasks, entry->value);
        tally(tasks, entry->value);
    }
    tasks->is_collecting = is_on;
    clocks_set_collecting(tasks->clocks, is_on);
    wait_poller_set_collecting(tasks->wait_poller, is_on);
}

void ptrace_tasks_remove(struct ptrace_tasks *tasks, struct thread *thread)
{
    struct process *process = thread->process;
    tally(tasks, thread);
    clocks_end_thread(tasks->clocks, thread->tid);
    wait_poller_end_thread(tasks->wait_poller, thread->tid, clock_now());
    post(tasks, thread, TASK_ENDED);
    thread_table_remove(&tasks->threads, thread->tid);
    close_files(tasks, thread);
    free(thread);
    if (--process->thread_count)
        return;
    spaces_remove(tasks->spaces, process->pid);
    process_table_remove(&tasks->processes, process->pid);
    free(process);
}

static int open_file(struct ptrace_tasks *tasks, const struct thread *thread, const char *name,
                     int *kept, int *temporary)
{
    return procfs_keep_open(thread->process->pid, thread->tid, name, &tasks->spare_fds, kept,
                            temporary);
}

void ptrace_tasks_rest(struct ptrace_tasks *tasks, struct thread *thread)
{
    if (tasks->spare_fds < FEW_FDS)
        close_files(tasks, thread);
}

bool ptrace_tasks_read_schedule(struct ptrace_tasks *tasks, struct thread *thread)
{
    AUTO_FD int temporary = -1;
    int fd = open_file(tasks, thread, "schedstat", &thread->schedule_fd, &temporary);
    if (procfs_schedule_from(fd, &thread->schedule))
        return true;
    // Either it has gone, or it has yet to run, or this kernel keeps only the coarse times.
    if (!ptrace_tasks_read_stat(tasks, thread))
        return false;
    thread->schedule.cpu_time = thread->stat.user_time + thread->stat.system_time;
    return true;
}

static void follow_exec(struct ptrace_tasks *tasks, struct thread *thread)
{
    // If another thread made the exec, this id now has that thread's clock.
    if (thread->process->thread_count > 1 &&
        procfs_cpu_time(thread->tid, thread->tid, &thread->schedule.cpu_time))
        thread->charged_time = thread->schedule.cpu_time;
    thread->was_refused = false;
    start_program(thread->process, &thread->stat);
    spaces_remove(tasks->spaces, thread->process->pid);
    post(tasks, thread, TASK_EXECUTED);
}

static bool has_new_layout(const struct thread *thread)
{
    struct process_layout layout = layout_of(&thread->stat);
    return layout.code_start && memcmp(&layout, &thread->process->layout, sizeof layout) != 0;
}

bool ptrace_tasks_read_stat(struct ptrace_tasks *tasks, struct thread *thread)
{
    struct process *process = thread->process;
    AUTO_FD int temporary = -1;
    struct task_stat stat;
    if (!procfs_stat_from(open_file(tasks, thread, "stat", &thread->stat_fd, &temporary), &stat))
        return false;
    bool is_renamed = !text_equal(stat.name, thread->stat.name);
    // New code cannot run before a page fault has brought it in.
    process->may_have_new_code |= stat.page_faults != thread->stat.page_faults;
    thread->stat = stat;
    if (thread->tid == process->pid && has_new_layout(thread))
        follow_exec(tasks, thread);
    else if (is_renamed && stat.code_start)
        post(tasks, thread, TASK_RENAMED);
    return !has_ended(process->pid, thread->tid, &stat);
}

const char *ptrace_tasks_reason_to_spare(struct ptrace_tasks *tasks, struct process *process)
{
    if (process->has_tracing_ancestor)
        return "a program that uses ptrace started it, and a process can have only one tracer. "
               "Run it directly under payoff";
    return inspect(tasks, process)->reason;
}
