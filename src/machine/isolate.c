#include "machine/isolate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "machine/topology.h"

#define POLL_MS 100

// What the child and the parent both see.
struct mailbox {
    bool is_done;
    _Alignas(64) char results[];
};

bool isolate_pin(unsigned cpu)
{
    cpu_set_t *set = CPU_ALLOC(cpu + 1);
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    if (!set)
        return false;
    CPU_ZERO_S(size, set);
    CPU_SET_S(cpu, size, set);
    bool is_pinned = sched_setaffinity(0, size, set) == 0;
    CPU_FREE(set);
    return is_pinned;
}

static _Noreturn void be_the_child(const struct isolated *job, struct mailbox *mailbox,
                                   pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    if (getppid() != parent)
        _exit(1);
    static const int faults[] = { SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGTRAP };
    array_foreach (fault, faults)
        signal(*fault, SIG_DFL);
    isolate_pin(topology_pick_cpu(topology_of_host()));
    job->work(job->context, mailbox->results);
    mailbox->is_done = true;
    _exit(0);
}

// The child holds the pipe's other end, which closes as it dies. False at the time limit.
static bool await_hangup(int pipe_end, const struct isolated *job)
{
    uint64_t deadline = clock_now() + job->time_limit_ns;
    for (uint64_t now; (now = clock_now()) < deadline;) {
        struct pollfd watch = { .fd = pipe_end };
        if (poll(&watch, 1, (int)MIN((deadline - now) / NS_PER_MS + 1, POLL_MS)) > 0)
            return true;
        if (job->progress)
            progress_add(job->progress, 0);
    }
    return false;
}

static struct error *run_child(const struct isolated *job, struct mailbox *mailbox, int *ending)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno("cannot make a pipe for a measurement");
    AUTO_FD int parent_end = ends[0];
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        be_the_child(job, mailbox, parent);
    struct error *error = child < 0 ? error_errno("cannot start a process to measure in") : NULL;
    close(ends[1]);
    if (error)
        return error;

    bool is_in_time = await_hangup(parent_end, job);
    if (!is_in_time)
        kill(child, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (mailbox->is_done)
        *ending = 0;
    else if (!is_in_time)
        *ending = SIGALRM;
    else
        *ending = WIFSIGNALED(status) ? WTERMSIG(status) : SIGABRT;
    return NULL;
}

struct error *isolate_run(const struct isolated *job, int *ending)
{
    topology_of_host(); // before the child is pinned, and once for all children
    size_t size = sizeof(struct mailbox) + job->results_size;
    struct mailbox *mailbox =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (mailbox == MAP_FAILED)
        return error_errno("cannot map memory for a measurement's results");
    memcpy(mailbox->results, job->results, job->results_size);
    struct error *error = run_child(job, mailbox, ending);
    memcpy(job->results, mailbox->results, job->results_size);
    munmap(mailbox, size);
    return error;
}
