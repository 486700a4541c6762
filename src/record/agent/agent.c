#include "record/agent/agent.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/random.h"
#include "record/time_slice.h"
#include "target/seize.h"

#define SOCKET STDIN_FILENO
#define SHORT_SLICE (100 * NS_PER_US)
#define STOP_PATIENCE (25 * NS_PER_MS)
#define PARK_PATIENCE (500 * NS_PER_US)
#define HARM_PATIENCE NS_PER_S
#define IDLE_INTERVAL (100 * NS_PER_MS) // the tracer has checks to make without being told
#define FIRST_INTERVAL (250 * NS_PER_US)

// The scheduler lets a waking task in at once only if that has had less than its share.
#define LEAST_REST_FACTOR 10

struct agent {
    struct mailbox *mailbox;
    struct tracer *tracer;
    struct preemption preemption;
    struct candidate_thread_vec received;
    struct random random;
    uint64_t period;
    uint64_t due; // the next tick
    int stop_fd;
    bool is_orphan; // payoff has ended, or has no more use for it
};

// Uneven, so that ticks cannot fall in step with a rhythm of the program's.
static uint64_t interval_around(struct agent *agent, uint64_t mean)
{
    return mean / 2 + random_below(&agent->random, mean + 1);
}

static void read_socket(struct agent *agent)
{
    struct candidate_thread_vec *received = &agent->received;
    vec_reserve(received, AGENT_MOST_CANDIDATES + 1);
    ssize_t size = recv(SOCKET, received->items, received->capacity * sizeof *received->items, 0);
    agent->is_orphan = size <= 0;
    if (size < (ssize_t)sizeof *received->items)
        return;
    received->count = (size_t)size / sizeof *received->items - 1; // a blank one ends the list
    // A thread may not live long, so its first sample should not wait for a whole period.
    if (preemption_follow(&agent->preemption, received))
        agent->due = MIN(agent->due, clock_now() + interval_around(agent, FIRST_INTERVAL));
}

// Returns whether the time ran out.
static bool wait_for(struct pollfd *sources, size_t count, uint64_t deadline)
{
    uint64_t now = clock_now();
    struct timespec timeout = ns_to_timespec(deadline > now ? deadline - now : 0);
    return ppoll(sources, count, &timeout, NULL) == 0;
}

static bool post_offer(struct agent *agent, const struct offer *offer)
{
    if (agent->is_orphan || agent->mailbox->state != MAILBOX_EMPTY)
        return false;
    agent->mailbox->offer = *offer;
    agent->mailbox->state = MAILBOX_OFFERED;
    send(SOCKET, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    return true;
}

// Returns once payoff is done with the offer, has died, or has not even begun by the deadline.
static void await_answer(struct agent *agent, uint64_t deadline)
{
    while (!agent->is_orphan && agent->mailbox->state != MAILBOX_EMPTY) {
        enum mailbox_state offered = MAILBOX_OFFERED;
        if (!wait_for(&(struct pollfd){ SOCKET, POLLIN, 0 }, 1, deadline))
            read_socket(agent);
        else if (atomic_compare_exchange_strong(&agent->mailbox->state, &offered,
                                                MAILBOX_WITHDRAWN))
            return;
        else
            deadline = clock_now() + IDLE_INTERVAL;
    }
}

static void on_stop(void *context, const struct thread_stop *stop)
{
    struct agent *agent = context;
    struct offer offer = { OFFER_STOP, stop->pid, stop->tid, .place = stop->place,
                           .regs = *stop->regs };
    if (!agent->mailbox->must_rest && post_offer(agent, &offer))
        await_answer(agent, clock_now() + STOP_PATIENCE);
}

static void on_harm(void *context, const char *message)
{
    struct offer offer = { .kind = OFFER_HARM };
    snprintf(offer.message, sizeof offer.message, "%s", message);
    if (post_offer(context, &offer))
        await_answer(context, clock_now() + HARM_PATIENCE);
}

// Keeps the CPU meanwhile, so that the thread stays where the tick found it.
static void offer_parked(struct agent *agent, const struct followed_thread *thread)
{
    struct offer offer = { OFFER_PARKED, thread->candidate.pid, thread->candidate.tid,
                           .turns = thread->schedule.turns };
    if (!post_offer(agent, &offer))
        return;
    uint64_t deadline = clock_now() + PARK_PATIENCE;
    while (agent->mailbox->state != MAILBOX_EMPTY && clock_now() < deadline)
        __builtin_ia32_pause();
    await_answer(agent, deadline);
}

static void stop_thread(struct agent *agent, const struct followed_thread *thread)
{
    pid_t pid = thread->candidate.pid, tid = thread->candidate.tid;
    int errnum = tracer_interrupt(agent->tracer, pid, tid);
    if (!errnum || errnum == EBUSY || errnum == ESRCH)
        return;
    if (!seize_find_tracer(pid, tid))
        offer_parked(agent, thread);
    else if (post_offer(agent, &(struct offer){ OFFER_REFUSAL, pid, .tid = tid }))
        await_answer(agent, clock_now() + STOP_PATIENCE);
}

static bool may_stop_threads(const struct agent *agent)
{
    return !agent->mailbox->must_rest && agent->mailbox->state == MAILBOX_EMPTY;
}

// An offer may bring a new list of threads, so this goes by position.
static void stop_running_threads(struct agent *agent)
{
    for (size_t i = 0; i < agent->preemption.threads.count && may_stop_threads(agent); i++) {
        struct followed_thread thread = agent->preemption.threads.items[i].value;
        if (preemption_may_be_running(&thread))
            stop_thread(agent, &thread);
    }
}

static void run_tick(struct agent *agent)
{
    uint64_t start = clock_now();
    bool is_blind = preemption_is_blind(&agent->preemption);
    const struct followed_thread *thread = is_blind ? NULL : preemption_find(&agent->preemption);
    uint64_t rest = LEAST_REST_FACTOR * (clock_now() - start);
    agent->due = MAX(agent->due + interval_around(agent, agent->period),
                     start + interval_around(agent, MAX(rest, agent->period / 4)));
    agent->mailbox->is_busy = true;
    if (is_blind)
        stop_running_threads(agent);
    else if (thread && may_stop_threads(agent))
        stop_thread(agent, thread);
}

static void attend(struct agent *agent)
{
    // A tick counts only if its timer wakes us: anything else may follow from what a thread did.
    uint64_t now = clock_now();
    if (agent->due <= now)
        agent->due = now + interval_around(agent, agent->period);
    bool has_candidates = agent->preemption.threads.count && !agent->is_orphan;
    struct pollfd sources[] = { { agent->is_orphan ? -1 : SOCKET, POLLIN, 0 },
                                { agent->stop_fd, POLLIN, 0 } };
    uint64_t deadline = has_candidates ? agent->due : now + IDLE_INTERVAL;
    preemption_prepare(&agent->preemption);
    if (wait_for(sources, ARRAY_SIZE(sources), deadline) && has_candidates)
        run_tick(agent);
    if (sources[0].revents)
        read_socket(agent);
    struct signalfd_siginfo info;
    if (sources[1].revents)
        (void)!read(agent->stop_fd, &info, sizeof info);
    tracer_handle_stops(agent->tracer);
    agent->mailbox->is_busy = !tracer_is_idle(agent->tracer);
}

// Whatever is aimed at payoff, by its group, its name or its command line, must miss the agent.
// It stays in the session, which the scheduler may treat as a whole.
static void leave_payoff(int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0);
    prctl(PR_SET_NAME, AGENT_NAME);
    struct task_stat self;
    if (procfs_stat(getpid(), 0, &self) && self.arguments_start)
        memset((void *)self.arguments_start, 0, self.arguments_end - self.arguments_start);
    dup2(socket, SOCKET);
    closefrom(SOCKET + 1);
    (void)!chdir("/");
}

static bool pin_to(size_t cpu)
{
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    AUTO_FREE cpu_set_t *set = xcalloc(1, size);
    CPU_SET_S(cpu, size, set);
    return sched_setaffinity(0, size, set) == 0;
}

static int open_stop_signals(void)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    return signalfd(-1, &stops, SFD_NONBLOCK);
}

void agent_run(int cpu, uint64_t period, int socket, struct mailbox *mailbox)
{
    leave_payoff(socket);
    if (!pin_to((size_t)cpu))
        _exit(errno);
    time_slice_ask_for(SHORT_SLICE);
    prctl(PR_SET_TIMERSLACK, 1);
    struct agent agent = {
        .mailbox = mailbox,
        .random = { clock_now() },
        .period = period,
        .stop_fd = open_stop_signals(),
    };
    agent.tracer = tracer_create(0, (struct tracer_client){ on_stop, on_harm, &agent });
    preemption_init(&agent.preemption, cpu, period);
    while (!agent.is_orphan || !tracer_is_idle(agent.tracer))
        attend(&agent);
    _exit(0);
}
