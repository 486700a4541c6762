// `io-wait` and `mpi-wait`: time spent waiting for something outside the process.
#include "analyze/advice/delay.h"

#include <inttypes.h>

#include "analyze/threads/messages.h"
#include "base/text.h"

// No change to the program makes these quicker.
static const char *const set_up_calls[] = { "MPI_Init*", "MPI_Finalize", "mpi_init*",
                                            "mpi_finalize*" };

void advise_io_wait(struct evidence *evidence, struct advice *advice)
{
    const struct run *run = evidence->run;
    uint32_t context;
    struct delay delay = costliest_function(evidence, evidence->threads.stall_times, &context);
    delay.cause = "io-wait";
    delay.saving = delay.elapsed;
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return;
    const char *call = run->states.items[run->contexts.items[context].state].syscall;
    advice_explain(advice, finding, "%s waits %.2f s, mostly in %s, while no thread works.",
                   finding->function, delay.elapsed, call ?: "the kernel");
    finding->advice = "Overlap the wait with work, by reading ahead or writing on another thread. "
                      "Make fewer and larger requests, and sync less often.";
}

static bool explain_flood(const struct evidence *evidence, struct advice *advice,
                          struct finding *finding)
{
    AUTO_VEC struct traffic_vec calls = { 0 };
    traffic_of(evidence->run, &calls);
    if (!calls.count || !traffic_is_flood(&calls.items[0], evidence->threads.elapsed))
        return false;
    advice_explain(advice, finding, FLOOD_FORMAT, calls.items[0].call, calls.items[0].short_count,
                   SHORT_MESSAGE);
    return true;
}

static void report_call(const struct evidence *evidence, struct advice *advice,
                        const struct call_site *site)
{
    struct delay delay = { "mpi-wait", site->frame, site->process, site->time, site->time };
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return;
    advice_explain(advice, finding, "The mean rank spends %.2f s in this %s.",
                   site->time / (double)(evidence->run->recordings.count - 1), site->call);
    uint32_t late = call_site_late_rank(site);
    if (late) {
        advice_explain(advice, finding,
                       "Rank %" PRId64 " is late: it is still computing for %.0f%% of that time.",
                       evidence->run->recordings.items[late].rank, 100 * site->late_share);
        finding->advice = "Even out the ranks' work, send as soon as the data is ready, or post "
                          "MPI_Irecv early and compute until the data is needed.";
    } else if (explain_flood(evidence, advice, finding)) {
        finding->advice = "Gather the short messages into fewer and longer ones.";
    } else {
        finding->advice = "Send less, or overlap the transfer with work by nonblocking calls.";
    }
}

void advise_mpi_wait(struct evidence *evidence, struct advice *advice)
{
    vec_foreach (site, &evidence->threads.mpi_calls) {
        if (!text_matches_any(site->call, set_up_calls, ARRAY_SIZE(set_up_calls)))
            report_call(evidence, advice, site);
    }
}
