// `io-wait` and `mpi-wait`: time spent waiting for something outside the process.
#include "analyze/advice/delay.h"

#include <inttypes.h>

#include "analyze/threads/messages.h"
#include "base/text.h"

// With more work than this for each second of waiting, the calls are a finding of their own.
#define MOST_WORK_IN_A_WAIT 2

// No change to the program makes these quicker.
static const char *const set_up_calls[] = { "MPI_Init*", "MPI_Finalize", "mpi_init*",
                                            "mpi_finalize*" };

// A request that is not made needs no work from the kernel either.
static double visit_requests(struct evidence *evidence, uint32_t waiting, bool claims)
{
    const struct run *run = evidence->run;
    const struct activity *activities = evidence->threads.activities;
    uint32_t function = run_stack_frame(run, activities[waiting].own_stack)->function;
    const char *call = run->states.items[run->contexts.items[waiting].state].syscall;
    double time = 0;
    vec_foreach (cost_row, &evidence->cost_rows) {
        uint32_t state = run->contexts.items[cost_row->context].state;
        if (cost_row->is_explained || !call ||
            !text_equal(run->states.items[state].syscall, call) ||
            run_stack_frame(run, cost_row->own_stack)->function != function)
            continue;
        time += cost_row->time;
        cost_row->is_explained = claims;
    }
    return time;
}

void advise_io_wait(struct evidence *evidence, struct advice *advice)
{
    const struct run *run = evidence->run;
    uint32_t context;
    struct delay delay = costliest_function(evidence, evidence->threads.stall_times, &context);
    delay.cause = "io-wait";
    delay.is_fixed_cost = true;
    double waiting = delay.elapsed;
    double working = visit_requests(evidence, context, false);
    if (working > waiting * MOST_WORK_IN_A_WAIT)
        working = 0;
    delay.saving = delay.elapsed = waiting + working;
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return;
    const char *call = run->states.items[run->contexts.items[context].state].syscall;
    advice_explain(advice, finding, "%s waits %.2f s, mostly in %s, while no thread works.",
                   finding->function, waiting, call ?: "the kernel");
    if (working > 0)
        advice_explain(advice, finding, "The kernel works on those calls for %.2f s more.",
                       visit_requests(evidence, context, true));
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
    uint32_t late = call_site_late_rank(site);
    struct delay delay = { "mpi-wait", site->frame, site->process,
                           site->time, site->time,  .is_fixed_cost = !late };
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return;
    advice_explain(advice, finding, "The mean rank spends %.2f s in this %s.",
                   site->time / (double)(evidence->run->recordings.count - 1), site->call);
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
