#include "measure/replay/costs.h"

#include <math.h>

#define FEWEST_CYCLES 400
#define MOST_HOOK_SHARE 0.4
#define WIDEST_SPEED_RATIO 2.0
#define MOST_NEIGHBOURS_SLOWING 1.4

// More than these allow was an interruption by the host, which the trial cannot see.
#define MOST_SLOWING 1.5
#define MOST_STRAY_CYCLES 2000
#define MOST_CYCLES_FOR_LINE 2500
#define MOST_CYCLES_FOR_CODE_LINE 300
#define LEAST_SHARE (-1.0) // that noise alone may give a cost

#define MOST_PENALTIES 5 // for a misprediction, with the chain that it waits for
#define LEAST_CONTENTION 1.2
#define MISS_CYCLES 40
#define LEAST_LINE_WEIGHT 1.0 // a line that had been prefetched in time still took bandwidth

const char window_was_disturbed[] = "the machine was too busy";

static double median_of_three(double a, double b, double c)
{
    return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

#define MEDIAN(window, member)                                                \
    median_of_three((window)->timings[0].member, (window)->timings[1].member, \
                    (window)->timings[2].member)

static double ticks_in_cycle(const struct window *window)
{
    return MEDIAN(window, clock) / REPLAY_CLOCK_CYCLES;
}

// What the clock and the hooks add to each timing.
static double overhead_of(const struct window *window)
{
    const struct replay_timing *own = &window->timings[REPLAY_AS_IT_COMES];
    double empty = MEDIAN(window, empty);
    double hooks = own->detoured ? (double)own->detoured - own->learnt : 0;
    return empty + fmax(fmin(hooks, MOST_HOOK_SHARE * (own->learnt - empty)), 0);
}

static double speed_ratio(const struct window *window, enum replay_treatment treatment)
{
    return (double)window->timings[REPLAY_AS_IT_COMES].learnt / window->timings[treatment].learnt;
}

// What a first run took beyond a learnt one, at the speed of the trial that ran it as it came. A
// neighbour on the same core slows such waiting about half as much as it does the work.
static double scaled_excess(const struct window *window, enum replay_treatment treatment,
                            uint32_t learnt)
{
    return ((double)window->timings[treatment].first - learnt) *
           sqrt(speed_ratio(window, treatment));
}

// Each first run is held against those that should take about as long, or longer.
static bool was_disturbed(const struct window *window, enum replay_treatment treatment)
{
    const struct replay_timing *timings = window->timings;
    const struct replay_timing *cold = &timings[REPLAY_COLD_CODE];
    double cycle = ticks_in_cycle(window);
    double peer = timings[REPLAY_AS_IT_COMES].first;
    if (treatment == REPLAY_COLD_CODE)
        peer = (double)timings[REPLAY_FETCHED].first + cold->learnt_cold - cold->learnt;
    else if (treatment == REPLAY_FETCHED)
        peer = fmin(fmax(peer, cold->first), cold->first + MOST_CYCLES_FOR_CODE_LINE * cycle *
                                                               (double)window->code_lines.count);
    else if (treatment == REPLAY_AS_IT_COMES)
        peer = timings[REPLAY_FETCHED].first +
               MOST_CYCLES_FOR_LINE * cycle * (double)window->lines.count;
    return timings[treatment].first > MOST_SLOWING * peer + MOST_STRAY_CYCLES * cycle;
}

static const char *problem_of(const struct replay_timing *timing)
{
    if (timing->outcome == REPLAY_UNREACHED)
        return "its windows were not reached in time";
    if (timing->outcome == REPLAY_DIVERGED)
        return "it does not do the same each time that it is run";
    if (timing->outcome != REPLAY_TIMED || !timing->clock)
        return "its windows were interrupted by the kernel, as for page faults";
    return NULL;
}

double window_slowing(const struct window *window)
{
    const struct replay_timing *timings = window->timings;
    uint32_t best = MIN(timings[REPLAY_COLD_CODE].learnt, timings[REPLAY_FETCHED].learnt);
    return best ? (double)timings[REPLAY_AS_IT_COMES].learnt / best : 0;
}

static const char *problem_of_all(const struct window *window)
{
    for (unsigned treatment = 0; treatment <= REPLAY_AS_IT_COMES; treatment++) {
        const char *problem = problem_of(&window->timings[treatment]);
        if (problem)
            return problem;
    }
    for (unsigned treatment = 0; treatment <= REPLAY_AS_IT_COMES; treatment++) {
        if (was_disturbed(window, treatment) ||
            fabs(log(speed_ratio(window, treatment))) > log(WIDEST_SPEED_RATIO))
            return window_was_disturbed;
    }
    return window_slowing(window) > MOST_NEIGHBOURS_SLOWING ? window_was_disturbed : NULL;
}

// Threads that have a core each share only the caches and memory.
static void add_contention(struct contention contention, struct window_costs *costs)
{
    costs->contention = 0;
    if (contention.code < LEAST_CONTENTION)
        return;
    double excess = contention.code - 1;
    double sharing = contention.core < LEAST_CONTENTION ? 0 : contention.core - 1;
    double core = fmin(sharing * costs->shares[CAUSE_CORE], excess);
    costs->shares[CAUSE_CORE] += core;
    costs->shares[CAUSE_MEMORY] += excess - core;
    costs->contention = (excess - core) / contention.code;
    array_foreach (share, costs->shares)
        *share /= contention.code;
    costs->ticks *= contention.code;
    costs->cycles *= contention.code;
}

const char *window_costs(const struct window *window, struct predictor_profile predictor,
                         struct window_costs *costs)
{
    const char *problem = problem_of_all(window);
    if (problem)
        return problem;
    const struct replay_timing *own = &window->timings[REPLAY_AS_IT_COMES];
    const struct replay_timing *cold = &window->timings[REPLAY_COLD_CODE];
    // No first run foresees the branch that ends it.
    double ending = window->can_learn_end ? predictor.penalty : 0;
    double whole = costs->ticks = own->first - overhead_of(window) - ending;
    double core = own->learnt - overhead_of(window);
    costs->cycles = whole / ticks_in_cycle(window);
    if (costs->cycles < FEWEST_CYCLES || core <= 0)
        return "its windows are too short to time";

    double fetched = core - ending +
                     scaled_excess(window, REPLAY_FETCHED, window->timings[REPLAY_FETCHED].learnt);
    // Both of these had their code in L2, so they differ only in what the predictor knew.
    // Beyond what mispredictions can explain, it had to find where the branches are.
    double branches = fmin(scaled_excess(window, REPLAY_COLD_CODE, cold->learnt_cold) - ending,
                           MOST_PENALTIES * predictor.penalty * (window->mispredictions + 1));
    double fetch = fetched - core - branches;
    if (!predictor_learns_enough(predictor)) {
        fetch = fmax(fetch, 0);
        branches = fmin(window->mispredictions * predictor.penalty, 0.9 * (fetched - fetch));
        core = fetched - fetch - branches;
    }
    costs->shares[CAUSE_MEMORY] = (whole - fetched) / whole;
    costs->shares[CAUSE_BRANCHES] = branches / whole;
    costs->shares[CAUSE_FETCH] = fetch / whole;
    costs->shares[CAUSE_CORE] = core / whole;
    array_foreach (share, costs->shares) {
        if (*share < LEAST_SHARE)
            return window_was_disturbed;
    }
    add_contention(window->contention, costs);
    return NULL;
}

double window_saving(const struct window *window, enum replay_treatment treatment)
{
    const struct replay_timing *own = &window->timings[REPLAY_AS_IT_COMES];
    const struct replay_timing *timing = &window->timings[treatment];
    if (problem_of(timing) || was_disturbed(window, treatment))
        return NAN;
    return ((double)own->first - own->learnt) - ((double)timing->first - timing->learnt);
}

double window_line_weight(const struct window_line *line)
{
    return LEAST_LINE_WEIGHT + line->delay;
}

bool window_line_missed(const struct window_line *line, const struct window_costs *costs)
{
    return line->delay * costs->cycles / costs->ticks >= MISS_CYCLES;
}
