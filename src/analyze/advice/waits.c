// `io-wait`, `mpi-wait` and `fork-join`: elapsed time in which the program waits for something
// outside it, or for threads to start.
#include <inttypes.h>

#include "analyze/advice/remedies.h"
#include "analyze/overview.h"
#include "analyze/threads/messages.h"
#include "base/text.h"

// Threads are never quite in step, and a short run shows little but its start.
#define LEAST_SAVED_SHARE 0.08
#define LEAST_SAVING 0.04 // seconds

// With more work than this for each second of waiting, the calls are what costs.
#define MOST_WORK_IN_A_WAIT 2

#define BRIEF_LIFE 0.005 // seconds
#define MANY_THREADS 200
// Starting and ending a thread takes the kernel no longer than this, so any more is its work.
#define MOST_START_COST 150e-6

struct proposal *propose_delay(struct proposals *proposals, const struct facts *facts,
                               struct delay delay)
{
    if (!delay.frame ||
        delay.saving < fmax(LEAST_SAVED_SHARE * facts->threads.elapsed, LEAST_SAVING))
        return NULL;
    struct proposal *proposal = proposal_add(proposals, facts, delay.cause, ODDS_SURE);
    proposal->place = why_place(facts->run, delay.frame);
    proposal->place.line = delay.line ?: proposal->place.line;
    proposal->process = delay.process;
    proposal->time = fmax(delay.elapsed, delay.saving);
    proposal->forecast = forecast_at_best(1 - delay.saving / proposal->time);
    proposal->is_delay = true;
    proposal->is_wait_for_work = !delay.is_fixed_cost;
    return proposal;
}

struct delay costliest_function(const struct facts *facts, const double *times, uint32_t *context)
{
    const struct run *run = facts->run;
    const struct activity *activities = facts->evidence->activities;
    AUTO_FREE double *sums = new_array(double, run->functions.count);
    AUTO_FREE uint32_t *heaviest = new_array(uint32_t, run->functions.count);
    uint32_t costliest = 0;
    for (uint32_t id = 1; id < run->contexts.count; id++) {
        uint32_t function = run_stack_frame(run, activities[id].own_stack)->function;
        if (!function)
            continue;
        sums[function] += times[id];
        if (times[id] > times[heaviest[function]])
            heaviest[function] = id;
        if (sums[function] > sums[costliest])
            costliest = function;
    }
    *context = heaviest[costliest];
    return (struct delay){
        .frame = run->stacks.items[activities[*context].own_stack].frame,
        .process = run->threads.items[run->contexts.items[*context].thread].process,
        .elapsed = sums[costliest],
    };
}

struct delay delay_at_thread(const struct thread_study *study, uint32_t thread)
{
    const struct run *run = study->run;
    return (struct delay){ .frame = run->stacks.items[study->threads[thread].hot_stack].frame,
                           .process = run->threads.items[thread].process };
}

static const char *syscall_in(const struct run *run, uint32_t context)
{
    return run->states.items[run->contexts.items[context].state].syscall ?: "";
}

// A server waits for requests, and would wait all the more if it were faster. Leaves in `times`,
// which is by context, the waits that are for the program's own ends.
static void excuse_idleness(const struct facts *facts, double *times)
{
    static const char *const listening[] = { "accept*", "*poll*", "*select*" };
    const struct run *run = facts->run;
    bool is_server = false;
    run_foreach (state, &run->states)
        is_server |= text_starts_with(state->syscall ?: "", "accept");
    double idle = 0;
    for (uint32_t id = 1; id < run->contexts.count; id++) {
        const char *call = syscall_in(run, id);
        bool is_idle = text_matches_any(call, listening, ARRAY_SIZE(listening)) ||
                       (is_server && (text_starts_with(call, "recv") || text_equal(call, "read")));
        *(is_idle ? &idle : &times[id]) += facts->threads.stall_times[id];
    }
    if (idle > facts->threads.elapsed / 2)
        strset_printf(facts->notes,
                      "The program waited for a request or an event for %.0f%% of the time, as an "
                      "idle server does. To learn what limits it, profile it under load.",
                      100 * fmin(idle / facts->threads.elapsed, 1));
}

// A request that is not made needs no work from the kernel either.
static bool serves(const struct facts *facts, const struct cost_row *row, uint32_t waiting)
{
    const struct run *run = facts->run;
    return text_equal(row_syscall(run, row), syscall_in(run, waiting)) &&
           run_stack_frame(run, row->own_stack)->function ==
               run_stack_frame(run, facts->evidence->activities[waiting].own_stack)->function;
}

void overlap_input(struct facts *facts, struct proposals *proposals)
{
    AUTO_FREE double *times = new_array(double, facts->run->contexts.count);
    excuse_idleness(facts, times);
    uint32_t context;
    struct delay delay = costliest_function(facts, times, &context);
    double waiting = delay.elapsed, working = 0;
    facts_foreach_row(row, facts) working += serves(facts, row, context) ? row->time : 0;
    if (working > waiting * MOST_WORK_IN_A_WAIT)
        working = 0;
    delay.cause = "io-wait";
    delay.is_fixed_cost = true;
    delay.saving = delay.elapsed = waiting + working;
    struct proposal *proposal = propose_delay(proposals, facts, delay);
    if (!proposal)
        return;
    const char *call = syscall_in(facts->run, context);
    proposal->odds = ODDS_LIKELY;
    say(proposal, "It waits %.2f s, mostly in %s, while no thread works.", waiting,
        *call ? call : "the kernel");
    if (working > 0) {
        say(proposal, "The kernel works on those calls for %.2f s more.", working);
        facts_foreach_row(row, facts)
        {
            if (serves(facts, row, context))
                proposal_take(proposal, row);
        }
    }
    proposal->advice = "Overlap the wait with work, by reading ahead or writing on another thread. "
                       "Make fewer and larger requests, and sync less often.";
}

static void describe_call(const struct facts *facts, const struct call_site *site,
                          struct proposal *proposal)
{
    uint32_t late = call_site_late_rank(site);
    AUTO_VEC struct traffic_vec calls = { 0 };
    traffic_of(facts->run, &calls);
    say(proposal, "The mean rank spends %.2f s in this %s.",
        site->time / (double)(facts->run->recordings.count - 1), site->call);
    if (late) {
        say(proposal, "Rank %" PRId64 " is late: it is still computing for %.0f%% of that time.",
            facts->run->recordings.items[late].rank, 100 * site->late_share);
        proposal->advice = "Even out the ranks' work, send as soon as the data is ready, or post "
                           "MPI_Irecv early and compute until the data is needed.";
    } else if (calls.count && traffic_is_flood(&calls.items[0], facts->threads.elapsed)) {
        say(proposal, FLOOD_FORMAT, calls.items[0].call, calls.items[0].short_count, SHORT_MESSAGE);
        proposal->advice = "Gather the short messages into fewer and longer ones.";
    } else {
        proposal->advice = "Send less, or overlap the transfer with work by nonblocking calls.";
    }
}

void overlap_messages(struct facts *facts, struct proposals *proposals)
{
    // No change to the program makes these quicker.
    static const char *const set_up[] = { "MPI_Init*", "MPI_Finalize", "mpi_init*",
                                          "mpi_finalize*" };
    vec_foreach (site, &facts->threads.mpi_calls) {
        struct delay delay = {
            "mpi-wait", site->frame, site->process,
            site->time, site->time,  .is_fixed_cost = !call_site_late_rank(site)
        };
        struct proposal *proposal = text_matches_any(site->call, set_up, ARRAY_SIZE(set_up))
                                        ? NULL
                                        : propose_delay(proposals, facts, delay);
        if (proposal)
            describe_call(facts, site, proposal);
    }
}

static bool starts_thread(const struct run *run, const struct cost_row *row)
{
    for (uint32_t id = row->stack; id != row->own_stack; id = run->stacks.items[id].caller) {
        if (text_starts_with(run_frame_function(run, run_stack_frame(run, id))->name ?: "",
                             "pthread_create"))
            return true;
    }
    return false;
}

// Such threads end before their first sample, so the samples say only where they are started, and
// the clocks say what that costs.
void keep_threads(struct facts *facts, struct proposals *proposals)
{
    const struct run *run = facts->run;
    unsigned count = 0;
    for (uint32_t id = 1; id < run->threads.count; id++)
        count += facts->threads.threads[id].lifetime < BRIEF_LIFE;
    if (count < MANY_THREADS)
        return;
    AUTO_FREE double *times = new_array(double, run->contexts.count);
    facts_foreach_row(row, facts) times[row->context] += starts_thread(run, row) ? row->time : 0;
    uint32_t context;
    struct delay delay = costliest_function(facts, times, &context);
    if (!context) // without samples in the kernel, none may have fallen there
        delay = delay_at_thread(&facts->threads, 1);

    struct overview overview = overview_of(run);
    double unplaced = overview.unsampled_time + overview.kernel_time + delay.elapsed;
    double starting = fmin(fmin(unplaced, overview.system_time), count * MOST_START_COST);
    delay.cause = "fork-join";
    delay.is_fixed_cost = true;
    delay.elapsed = delay.saving = facts->threads.elapsed * starting / overview.time;
    struct proposal *proposal = propose_delay(proposals, facts, delay);
    if (!proposal)
        return;
    proposal->forecast = (struct forecast){ BASIS_MODELLED, 0, 1 - unplaced / starting, 1 };
    facts_foreach_row(row, facts)
    {
        if (starts_thread(run, row))
            proposal_take(proposal, row);
    }
    say(proposal,
        "%u threads last under %.0f ms each. Starting and ending them takes about %.2f s in the "
        "kernel (modelled).",
        count, 1e3 * BRIEF_LIFE, starting);
    proposal->advice = "Start the threads once and hand them work, as a thread pool or OpenMP "
                       "does; or give each far more to do.";
}
