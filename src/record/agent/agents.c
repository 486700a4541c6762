#include "record/agent/agents.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "record/agent/agent.h"
#include "target/traceme.h"

#define REST_PATIENCE (20 * NS_PER_MS)
#define REST_POLL_INTERVAL (100 * NS_PER_US)
#define RETRY_INTERVAL NS_PER_S
#define MOST_READY 64

// The agent of one CPU, as payoff sees it.
struct agent_link {
    pid_t pid; // 0 while there is none
    int socket;
    struct mailbox *mailbox;
    uint64_t retry_time;
    struct candidate_thread_vec proposed;
    struct candidate_thread_vec sent;
};

struct agents {
    struct watch *watch;
    uint64_t period;
    struct agents_client client;
    struct tracer *tracer; // for the threads that no agent may attach to
    int epoll;
    VEC(struct agent_link) links; // by CPU
};

struct agents *agents_create(struct watch *watch, uint64_t period, struct agents_client client)
{
    struct agents *agents = new_object(struct agents);
    *agents = (struct agents){
        .watch = watch,
        .period = period,
        .client = client,
        .tracer = tracer_create(watch->program ? watch->program->pid : 0, client.tracer),
        .epoll = epoll_create1(EPOLL_CLOEXEC),
    };
    watch_add_source(watch, agents->epoll);
    return agents;
}

// Gives the errno value with which the agent gave up, or 0.
static int dismiss(struct agents *agents, struct agent_link *link)
{
    int status = 0;
    link->mailbox->must_rest = true;
    epoll_ctl(agents->epoll, EPOLL_CTL_DEL, link->socket, NULL);
    close(link->socket);
    if (!link->mailbox->is_busy) {
        kill(link->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(link->pid, &status, 0));
    }
    munmap(link->mailbox, sizeof *link->mailbox);
    link->pid = 0;
    link->sent.count = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

void agents_destroy(struct agents *agents)
{
    agents_rest(agents);
    tracer_release_all(agents->tracer);
    tracer_destroy(agents->tracer);
    vec_foreach (link, &agents->links) {
        if (link->pid)
            dismiss(agents, link);
        vec_deinit(&link->proposed);
        vec_deinit(&link->sent);
    }
    vec_deinit(&agents->links);
    close(agents->epoll);
    free(agents);
}

static int cpu_of(const struct agents *agents, const struct agent_link *link)
{
    return (int)(link - agents->links.items);
}

// Gives 0 or an errno value.
static int start_agent(struct agents *agents, struct agent_link *link)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return errno;
    AUTO_FD int ours = sockets[0];
    AUTO_FD int theirs = sockets[1];
    struct epoll_event event = { EPOLLIN, { .u32 = (uint32_t)cpu_of(agents, link) } };
    if (epoll_ctl(agents->epoll, EPOLL_CTL_ADD, ours, &event) < 0)
        return errno;
    link->mailbox = mmap(NULL, sizeof *link->mailbox, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (link->mailbox == MAP_FAILED)
        return errno;
    pid_t pid = fork();
    if (pid == 0)
        agent_run(cpu_of(agents, link), agents->period, theirs, link->mailbox);
    if (pid < 0) {
        int errnum = errno;
        munmap(link->mailbox, sizeof *link->mailbox);
        return errnum;
    }
    link->pid = pid;
    link->socket = take_fd(&ours);
    return 0;
}

static void report_failure(struct agents *agents, struct agent_link *link, int errnum)
{
    link->retry_time = clock_now() + RETRY_INTERVAL;
    AUTO_FREE char *message = xasprintf(
        "For some time no thread could be stopped for a sample on CPU %d: %s", cpu_of(agents, link),
        errnum ? strerror(errnum) : "the process that does it was killed");
    agents->client.tracer.harmed(agents->client.tracer.context, message);
}

void agents_propose(struct agents *agents, pid_t pid, pid_t tid, const struct task_stat *stat)
{
    size_t cpu = (size_t)MAX(stat->cpu, 0);
    while (agents->links.count <= cpu)
        vec_push(&agents->links, (struct agent_link){ 0 });
    struct candidate_thread_vec *proposed = &agents->links.items[cpu].proposed;
    if (proposed->count < AGENT_MOST_CANDIDATES)
        vec_push(proposed,
                 (struct candidate_thread){ pid, tid, stat->stack_start, stat->code_start });
}

static int compare_ids(const void *a, const void *b)
{
    return ((const struct candidate_thread *)a)->tid - ((const struct candidate_thread *)b)->tid;
}

// Every message takes the CPU from the program, so only changes are sent. Returns whether there
// were any.
static bool send_candidates(struct agent_link *link)
{
    struct candidate_thread_vec *list = &link->proposed;
    vec_sort(list, compare_ids);
    vec_push(list, (struct candidate_thread){ 0 });
    size_t size = list->count * sizeof *list->items;
    if (list->count == link->sent.count && memcmp(list->items, link->sent.items, size) == 0)
        return false;
    if (send(link->socket, list->items, size, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0) {
        vec_resize(&link->sent, list->count);
        memcpy(link->sent.items, list->items, size);
    }
    return true;
}

bool agents_commit(struct agents *agents)
{
    bool has_any = false, has_changed = false;
    vec_foreach (link, &agents->links) {
        has_any |= link->proposed.count > 0;
        if (!link->pid && link->proposed.count && clock_now() >= link->retry_time) {
            int errnum = start_agent(agents, link);
            if (errnum)
                report_failure(agents, link, errnum);
        }
        if (link->pid) {
            link->mailbox->must_rest = false;
            has_changed |= send_candidates(link);
        }
        link->proposed.count = 0;
    }
    return has_any && !has_changed;
}

static void stop_parked(struct agents *agents, const struct offer *offer)
{
    struct task_schedule schedule = { 0 };
    AUTO_FD int fd = procfs_open(offer->pid, offer->tid, "schedstat");
    procfs_schedule_from(fd, &schedule);
    if (schedule.turns != offer->turns)
        return;
    int errnum = tracer_interrupt(agents->tracer, offer->pid, offer->tid);
    if (errnum && errnum != EBUSY && errnum != ESRCH)
        agents->client.refused(agents->client.tracer.context, offer->tid, errnum);
}

static void take_offer(struct agents *agents, const struct offer *offer)
{
    const struct tracer_client *client = &agents->client.tracer;
    switch (offer->kind) {
    case OFFER_STOP:
        client->stopped(client->context, &(struct thread_stop){ offer->pid, offer->tid,
                                                                offer->place, &offer->regs });
        break;
    case OFFER_PARKED:
        stop_parked(agents, offer);
        break;
    case OFFER_REFUSAL:
        if (!tracer_may_hold(agents->tracer, offer->pid, offer->tid))
            agents->client.refused(client->context, offer->tid, EPERM);
        break;
    case OFFER_HARM:
        client->harmed(client->context, offer->message);
        break;
    }
}

static void answer(struct agents *agents, struct agent_link *link)
{
    char byte;
    if (recv(link->socket, &byte, sizeof byte, 0) <= 0) {
        link->mailbox->is_busy = false;
        report_failure(agents, link, dismiss(agents, link));
        return;
    }
    enum mailbox_state state = MAILBOX_OFFERED;
    bool is_taken = atomic_compare_exchange_strong(&link->mailbox->state, &state, MAILBOX_TAKEN);
    if (is_taken)
        take_offer(agents, &link->mailbox->offer);
    link->mailbox->state = MAILBOX_EMPTY;
    if (is_taken)
        send(link->socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void answer_all(struct agents *agents)
{
    struct epoll_event ready[MOST_READY];
    int count = epoll_wait(agents->epoll, ready, MOST_READY, 0);
    for (int i = 0; i < count; i++)
        answer(agents, &agents->links.items[ready[i].data.u32]);
}

bool agents_attend(struct agents *agents)
{
    answer_all(agents);
    bool met_job_control = tracer_handle_stops(agents->tracer);
    if (agents->watch->program)
        traceme_release(agents->watch->program->pid, agents->tracer);
    return met_job_control;
}

bool agents_are_idle(const struct agents *agents)
{
    return tracer_is_idle(agents->tracer);
}

static bool holds_any(const struct agents *agents)
{
    vec_foreach (link, &agents->links) {
        if (link->pid && link->mailbox->is_busy)
            return true;
    }
    return !agents_are_idle(agents);
}

void agents_rest(struct agents *agents)
{
    vec_foreach (link, &agents->links) {
        if (link->pid)
            link->mailbox->must_rest = true;
    }
    uint64_t deadline = clock_now() + REST_PATIENCE;
    struct timespec pause = ns_to_timespec(REST_POLL_INTERVAL);
    while (holds_any(agents) && clock_now() < deadline) {
        ppoll(&(struct pollfd){ agents->epoll, POLLIN, 0 }, 1, &pause, NULL);
        answer_all(agents);
        tracer_handle_stops(agents->tracer);
    }
}
