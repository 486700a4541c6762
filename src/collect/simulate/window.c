#include "collect/simulate/window.h"

#include "base/clock.h"

static void run_for(struct supervisor *supervisor, uint64_t duration)
{
    supervisor_resume(supervisor);
    supervisor_wait_until_idle(supervisor, clock_now() + duration);
    supervisor_hold(supervisor);
    supervisor_wait_until_idle(supervisor, UINT64_MAX);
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
    struct error *error = supervisor_adopt(supervisor, pid, tids);
    if (!error && window->warm_time) {
        run_for(supervisor, window->warm_time);
        supervisor_reset_counts(supervisor);
    }
    if (!error)
        run_for(supervisor, window->count_time);
    supervisor_hand_back(supervisor);
    return error_wrap(error, "cannot simulate process %d", pid);
}
