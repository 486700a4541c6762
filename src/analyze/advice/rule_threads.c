// `lock`, `imbalance`, `fork-join`, `serial` and `affinity`: threads that are not all at work.
#include "analyze/advice/delay.h"

#include <math.h>

#include "base/text.h"

// A thread with less of the work than this is a helper, and does not make a program parallel.
#define LEAST_WORK_SHARE 0.05

// Where a lock's fast path is inlined, its atomic instructions are all that is left to know it by.
static bool works_lock(const struct evidence *evidence, const struct cost_row *cost_row,
                       uint32_t site)
{
    const struct run *run = evidence->run;
    if (cost_row->is_explained ||
        run_stack_frame(run, cost_row->own_stack)->function != run->frames.items[site].function)
        return false;
    const struct run_context *context = &run->contexts.items[cost_row->context];
    const char *leaf = run_frame_function(run, run_stack_frame(run, cost_row->stack))->name;
    return evidence->threads.activities[cost_row->context].call || text_equal(leaf, "syscall") ||
           run->data.items[context->datum].is_atomic ||
           text_equal(run->states.items[context->state].syscall, "futex");
}

// The CPU time in which the function that waited takes the lock and gives it back.
static double locking_time(const struct evidence *evidence, uint32_t site)
{
    double time = 0;
    vec_foreach (cost_row, &evidence->cost_rows)
        time += works_lock(evidence, cost_row, site) ? cost_row->time : 0;
    return time;
}

static void report_lock(struct evidence *evidence, struct advice *advice,
                        const struct contended_lock *lock)
{
    const struct thread_study *study = &evidence->threads;
    uint32_t site = lock->sites.items[0].id;
    uint32_t process = evidence->run->threads.items[lock->waiters.items[0].id].process;
    double locking = locking_time(evidence, site);
    double spared = locking / study->roles[ROLE_WORK] * (study->elapsed - lock->saving);
    struct delay delay = { "lock", site, process, lock->elapsed + spared,
                           .saving = lock->saving + spared };
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return;
    vec_foreach (cost_row, &evidence->cost_rows)
        cost_row->is_explained |= works_lock(evidence, cost_row, site);
    advice_explain(advice, finding, "%zu thread%s waited %.2f s for %s, most of it here.",
                   lock->waiters.count, text_plural(lock->waiters.count), lock->time,
                   lock->name ?: "a lock");
    if (locking >= 0.005)
        advice_explain(advice, finding, "Taking it and giving it back costs %.2f s of CPU time.",
                       locking);
    finding->advice =
        "Hold the lock for less, and take it less often: do private work before taking "
        "it, give each thread data of its own and merge at the end, or split the lock.";
}

static void report_fork_join(const struct evidence *evidence, struct advice *advice,
                             const struct team *team)
{
    // A thread that has no CPU holds up the rest, through no fault of the region's.
    if (team->overhead <= team->queue_time)
        return;
    // Time in the queue has no stack, so the region gets its share of that.
    double whole = evidence->threads.elapsed;
    double elapsed =
        fmin(team->elapsed * whole / fmax(whole - team->queue_time, team->elapsed), whole);
    struct delay delay = { "fork-join",
                           team->frame,
                           team->process,
                           elapsed,
                           elapsed - team->work / team->size,
                           .line = team_place(evidence->run, team).line,
                           .is_fixed_cost = true };
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return;
    // No bound: in so brief a region the work is slow too, for its data keeps changing cores.
    finding->basis = BASIS_MODELLED;
    finding->most_speedup = delay_speedup(evidence, elapsed);
    advice_explain(advice, finding,
                   "The region lasts %.2f s in all. For %.2f s of that no thread works: they are "
                   "being started, or are meeting at a barrier.",
                   team->elapsed, team->overhead);
    finding->advice = "Give the region more work each time: make an outer loop the parallel one, "
                      "join neighbouring regions, or add an if clause for small sizes.";
}

static void report_imbalance(const struct evidence *evidence, struct advice *advice,
                             const struct team *team)
{
    if (team->imbalance < NOTABLE_IMBALANCE * team->work / team->size)
        return;
    struct delay delay = { "imbalance",
                           team->frame,
                           team->process,
                           team->elapsed,
                           .saving = team->imbalance,
                           .line = team_place(evidence->run, team).line };
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return;
    advice_explain(advice, finding,
                   "Of %u threads, the busiest works %.2f s and the idlest %.2f s. With even "
                   "shares they would finish %.2f s sooner.",
                   team->size, team->most_work, team->least_work, team->imbalance);
    if (team->is_openmp)
        finding->advice = "Deal the work out as threads become free, with schedule(dynamic) or "
                          "schedule(guided).";
    else
        finding->advice = "Split the work evenly, or let each thread take small pieces from a "
                          "shared queue.";
}

static unsigned count_workers(const struct thread_study *study)
{
    unsigned count = 0;
    double recordings = (double)study->run->recordings.count - 1;
    double least = LEAST_WORK_SHARE * study->roles[ROLE_WORK] / recordings / MAX(study->width, 1);
    for (uint32_t id = 1; id < study->run->threads.count; id++)
        count += study->threads[id].roles[ROLE_WORK] >= least;
    return (unsigned)(count / recordings);
}

// How many threads the program has shown that it can use. Only one process's count.
static unsigned parallel_width(const struct thread_study *study)
{
    const struct run *run = study->run;
    unsigned width =
        run->threads.count > run->processes.count ? MIN(study->width, count_workers(study)) : 1;
    vec_foreach (team, &study->teams) {
        if (team->work >= LEAST_WORK_SHARE * study->roles[ROLE_WORK])
            width = MAX(width, team->size);
    }
    return MIN(width, study->cpus);
}

// A team's thread that works alone does so for a lock or for want of balance.
static void report_serial(const struct evidence *evidence, struct advice *advice)
{
    const struct thread_study *study = &evidence->threads;
    const struct run *run = evidence->run;
    unsigned width = parallel_width(study);
    if (width < 2)
        return;
    AUTO_FREE double *times = new_array(double, run->contexts.count);
    for (uint32_t id = 1; id < run->contexts.count; id++)
        times[id] =
            study->threads[run->contexts.items[id].thread].is_in_team ? 0 : study->serial_times[id];
    uint32_t context;
    struct delay delay = costliest_function(evidence, times, &context);
    delay.cause = "serial";
    delay.saving = delay.elapsed * (1 - 1.0 / width);
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return;
    advice_explain(advice, finding,
                   "%s runs for %.2f s on one thread, while elsewhere the program uses %u.",
                   finding->function, delay.elapsed, width);
    finding->advice = "Share this work among the threads too, if its steps are independent, or "
                      "overlap it with the parallel part.";
}

// The busy threads that may not use every CPU.
struct confinement {
    unsigned count;
    uint64_t cpu_mask;
    double work;
    double queue_time;
    uint32_t busiest;
};

static struct confinement find_confinement(const struct thread_study *study)
{
    struct confinement confined = { 0 };
    for (uint32_t id = 1; id < study->run->threads.count; id++) {
        const struct thread_account *thread = &study->threads[id];
        uint32_t cpus = study->run->threads.items[id].cpus;
        if (!cpus || cpus >= study->cpus || !thread->cpu_mask)
            continue;
        confined.count++;
        confined.cpu_mask |= thread->cpu_mask;
        confined.work += thread->roles[ROLE_WORK];
        confined.queue_time += thread->roles[ROLE_QUEUED];
        if (thread->roles[ROLE_WORK] > study->threads[confined.busiest].roles[ROLE_WORK])
            confined.busiest = id;
    }
    return confined;
}

static bool report_confinement(const struct evidence *evidence, struct advice *advice)
{
    const struct thread_study *study = &evidence->threads;
    struct confinement confined = find_confinement(study);
    unsigned used = (unsigned)__builtin_popcountll(confined.cpu_mask);
    if (evidence->run->recordings.count - 1 > 1 || !used || used == 64 ||
        used >= MIN(confined.count, study->cpus))
        return false;
    struct delay delay = delay_at_thread(study, confined.busiest);
    delay.cause = "affinity";
    delay.elapsed = confined.work / used;
    delay.saving = fmin(delay.elapsed - thread_study_least_elapsed(study), confined.queue_time);
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return false;
    advice_explain(advice, finding,
                   "%u threads are confined to %u of %u CPUs, and wait %.2f s for their turns.",
                   confined.count, used, study->cpus, confined.queue_time);
    finding->advice = "Give each thread a CPU of its own: check sched_setaffinity, taskset, "
                      "OMP_PLACES and OMP_PROC_BIND. A new thread inherits its maker's CPUs.";
    return true;
}

// With too few CPUs, a thread that spins keeps the one that it waits for from running.
static bool report_oversubscription(const struct evidence *evidence, struct advice *advice)
{
    const struct thread_study *study = &evidence->threads;
    if (!study->cpus || study->width <= study->cpus)
        return false;
    double spin_time = 0;
    uint32_t busiest = 0;
    for (uint32_t id = 1; id < study->run->threads.count; id++) {
        spin_time += study->threads[id].spin_time;
        if (study->threads[id].hot_time > study->threads[busiest].hot_time)
            busiest = id;
    }
    struct delay delay = delay_at_thread(study, busiest);
    delay.cause = "affinity";
    delay.elapsed = spin_time / study->cpus;
    delay.saving = fmin(delay.elapsed, study->elapsed - thread_study_least_elapsed(study));
    struct finding *finding = advice_add_delay(advice, evidence, delay);
    if (!finding)
        return false;
    advice_explain(advice, finding,
                   "%u threads share %u CPU%s, and spin for %.2f s while others wait for one.",
                   study->width, study->cpus, text_plural(study->cpus), spin_time);
    finding->advice = "Run no more threads than there are CPUs, or let them sleep as they wait, "
                      "with OMP_WAIT_POLICY=passive.";
    return true;
}

void advise_threads(struct evidence *evidence, struct advice *advice)
{
    const struct thread_study *study = &evidence->threads;
    vec_foreach (cost_row, &evidence->cost_rows)
        cost_row->is_explained |= study->activities[cost_row->context].role != ROLE_WORK;

    // Threads that lack CPUs show every other symptom too.
    if (report_confinement(evidence, advice) || report_oversubscription(evidence, advice))
        return;
    vec_foreach (lock, &study->locks)
        report_lock(evidence, advice, lock);
    vec_foreach (team, &study->teams)
        (team->overhead > team->imbalance ? report_fork_join : report_imbalance)(evidence, advice,
                                                                                 team);
    report_serial(evidence, advice);
}
