// `fork-join`: threads are started for so little work that starting them is the cost.
#include <math.h>

#include "analyze/advice/delay.h"
#include "analyze/overview.h"
#include "base/text.h"

#define BRIEF_LIFE 0.005 // seconds
#define MANY_THREADS 200

// Starting and ending a thread takes the kernel no longer than this, so any more is its work.
#define MOST_START_COST 150e-6

static unsigned count_brief_threads(const struct thread_study *study)
{
    unsigned count = 0;
    for (uint32_t id = 1; id < study->run->threads.count; id++)
        count += study->threads[id].lifetime < BRIEF_LIFE;
    return count;
}

static bool starts_thread(const struct run *run, const struct cost_row *cost_row)
{
    for (uint32_t id = cost_row->stack; id != cost_row->own_stack;
         id = run->stacks.items[id].caller) {
        if (text_starts_with(run_frame_function(run, run_stack_frame(run, id))->name ?: "",
                             "pthread_create"))
            return true;
    }
    return false;
}

// Such threads end before their first sample, so the samples say only where they are started, and
// the clocks say what that costs.
void advise_brief_threads(struct evidence *evidence, struct advice *advice)
{
    const struct run *run = evidence->run;
    unsigned count = count_brief_threads(&evidence->threads);
    if (count < MANY_THREADS)
        return;
    AUTO_FREE double *times = new_array(double, run->contexts.count);
    vec_foreach (cost_row, &evidence->cost_rows)
        times[cost_row->context] += starts_thread(run, cost_row) ? cost_row->time : 0;
    uint32_t context;
    struct delay delay = costliest_function(evidence, times, &context);
    if (!context) // without samples in the kernel, none may have fallen there
        delay = delay_at_thread(&evidence->threads, 1);

    struct overview overview = overview_of(run);
    double unplaced = overview.unsampled_time + overview.kernel_time + delay.elapsed;
    double starting = fmin(fmin(unplaced, overview.system_time), count * MOST_START_COST);
    delay.cause = "fork-join";
    delay.is_fixed_cost = true;
    delay.elapsed = delay.saving = evidence->threads.elapsed * starting / overview.time;
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return;
    finding->basis = BASIS_MODELLED;
    finding->most_speedup =
        delay_speedup(evidence, evidence->threads.elapsed * unplaced / overview.time);
    vec_foreach (cost_row, &evidence->cost_rows)
        cost_row->is_explained |= starts_thread(run, cost_row);
    advice_explain(advice, finding,
                   "%u threads last under %.0f ms each. Starting and ending them takes about %.2f "
                   "s in the kernel (modelled).",
                   count, 1e3 * BRIEF_LIFE, starting);
    finding->advice = "Start the threads once and hand them work, as a thread pool or OpenMP does; "
                      "or give each far more to do.";
}
