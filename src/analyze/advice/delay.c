#include "analyze/advice/delay.h"

#include <math.h>

// Threads are never quite in step, and a short run shows little but its start.
#define LEAST_SAVED_SHARE 0.08
#define LEAST_SAVING 0.04 // seconds

double delay_speedup(const struct evidence *evidence, double saving)
{
    double elapsed = evidence->threads.elapsed;
    double unseen = 1.0 / MAX(evidence->run->recordings.items[1].rate, 1);
    return elapsed / fmax(elapsed - saving, fmin(unseen, elapsed / 2));
}

struct finding *advice_add_delay(struct advice *advice, const struct evidence *evidence,
                                 struct delay delay)
{
    const struct thread_study *study = &evidence->threads;
    if (!delay.frame || delay.saving < fmax(LEAST_SAVED_SHARE * study->elapsed, LEAST_SAVING))
        return NULL;
    struct hot_spot hot_spot = { .place = place_of_frame(evidence->run, delay.frame),
                                 .process = delay.process };
    place_find_user(evidence->run, &hot_spot.place);
    hot_spot.place.line = delay.line ?: hot_spot.place.line;
    struct finding *finding = advice_add(advice, evidence, delay.cause, &hot_spot);
    finding->share = fmin(delay.elapsed / study->elapsed, 1);
    finding->is_wait_for_work = !delay.is_fixed_cost;
    finding->basis = BASIS_BOUND;
    finding->speedup = finding->most_speedup = delay_speedup(evidence, delay.saving);
    finding->least_speedup = 1;
    return finding;
}

struct delay costliest_function(const struct evidence *evidence, const double *times,
                                uint32_t *context)
{
    const struct run *run = evidence->run;
    AUTO_FREE double *sums = new_array(double, run->functions.count);
    AUTO_FREE uint32_t *heaviest = new_array(uint32_t, run->functions.count);
    uint32_t costliest = 0;
    for (uint32_t id = 1; id < run->contexts.count; id++) {
        uint32_t function =
            run_stack_frame(run, evidence->threads.activities[id].own_stack)->function;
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
        .frame = run->stacks.items[evidence->threads.activities[*context].own_stack].frame,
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
