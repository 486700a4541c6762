#include "collect/sample/release.h"

#include <poll.h>

#include "base/clock.h"
#include "base/progress.h"

#define ECHO_TIME (200 * NS_PER_MS) // one request to end may come as several signals
#define PAUSE_MS 20

// A process that lives on must not see its transfer cut short, however slow the other end is.
// Only the user may decide otherwise, by asking payoff to end once more.
static void wait_for_transfers(struct watch *watch, struct tracer *tracer)
{
    AUTO(progress_end)
    struct progress progress = progress_begin("Waiting for a blocked transfer to end", 0);
    unsigned requests = watch_end_requests(watch);
    for (;;) {
        watch_check(watch);
        tracer_handle_stops(tracer);
        if (clock_now() < watch->end_time + ECHO_TIME)
            requests = watch_end_requests(watch);
        if (tracer_is_idle(tracer) || watch_end_requests(watch) > requests)
            return;
        progress_add(&progress, 0);
        poll(&(struct pollfd){ watch->fd, POLLIN, 0 }, 1, PAUSE_MS);
    }
}

void release_traced_threads(struct watch *watch, struct tracer *tracer)
{
    if (!watch->program)
        wait_for_transfers(watch, tracer);
    tracer_release_all(tracer);
}
