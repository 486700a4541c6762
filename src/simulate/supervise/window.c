#include "simulate/supervise/window.h"

#include "base/clock.h"

#define FULL 0.95
#define FILL_STEPS 6
#define LEAST_GROWTH 0.001

struct pace {
    struct supervisor *supervisor;
    pid_t pid;
    double stretch;
};

static uint64_t cpu_time_of(pid_t pid)
{
    clockid_t clock;
    struct timespec time = { 0 };
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

// The kernel reports no end of the first thread while there are others that nobody here waits for.
static bool is_over(const struct pace *pace)
{
    struct task_stat stat;
    return supervisor_is_idle(pace->supervisor) || !procfs_stat(pace->pid, 0, &stat) ||
           stat.state == 'Z';
}

static void run_for(const struct pace *pace, uint64_t duration)
{
    struct supervisor *supervisor = pace->supervisor;
    uint64_t latest = clock_now() + (uint64_t)(MAX(pace->stretch, 1) * (double)duration);
    uint64_t goal = cpu_time_of(pace->pid) + duration;
    supervisor_resume(supervisor);
    for (uint64_t lack = duration; lack && clock_now() < latest && !is_over(pace);) {
        supervisor_wait_until_idle(supervisor, MIN(clock_now() + lack + NS_PER_MS, latest));
        uint64_t used = cpu_time_of(pace->pid);
        lack = goal - MIN(used, goal);
    }
    supervisor_hold(supervisor);
    while (!is_over(pace))
        supervisor_wait_until_idle(supervisor, clock_now() + 10 * NS_PER_MS);
}

// Gives the time that it did not need.
static uint64_t fill(const struct pace *pace, uint64_t time)
{
    struct supervisor *supervisor = pace->supervisor;
    supervisor_set_locality(supervisor, false);
    unsigned steps = FILL_STEPS;
    for (double before = -1, after = 0; steps && after < FULL && after - before > LEAST_GROWTH;
         steps--) {
        run_for(pace, time / FILL_STEPS);
        before = after;
        after = supervisor_fill(supervisor);
    }
    supervisor_set_locality(supervisor, true);
    return steps * (time / FILL_STEPS);
}

struct error *sim_window_run(const struct sim_window *window, pid_t pid, const struct pid_vec *tids)
{
    struct supervisor_options options = {
        .plan = window->plan,
        .spaces = window->spaces,
        .client = window->client,
        .holds_at_calls = true,
    };
    AUTO_PTR(supervisor_destroy) struct supervisor *supervisor = supervisor_create(&options);
    struct pace pace = { supervisor, pid, window->stretch };
    struct error *error = supervisor_adopt(supervisor, pid, tids);
    uint64_t spare_time = !error && window->fill_time ? fill(&pace, window->fill_time) : 0;
    if (!error && window->warm_time) {
        run_for(&pace, window->warm_time);
        supervisor_reset_counts(supervisor);
    }
    if (window->is_filled)
        *window->is_filled = supervisor_fill(supervisor) >= FULL;
    if (!error)
        run_for(&pace, window->count_time + spare_time / 2);
    supervisor_hand_back(supervisor);
    return error_wrap(error, "cannot simulate process %d", pid);
}
