// `lock`, `imbalance`, `fork-join`, `serial`, `spin` and `affinity`: threads that are not all at
// work.
#include "analyze/advice/remedies.h"
#include "base/clock.h"
#include "base/text.h"

// A thread with less of the work than this is a helper, and does not make a program parallel.
#define LEAST_WORK_SHARE 0.05

// Where a lock's fast path is inlined, its atomic instructions are all that is left to know it by.
static bool works_lock(const struct facts *facts, const struct cost_row *row, uint32_t site)
{
    const struct run *run = facts->run;
    if (facts->threads.activities[row->context].role != ROLE_WORK ||
        run_stack_frame(run, row->own_stack)->function != run->frames.items[site].function)
        return false;
    const struct run_context *context = &run->contexts.items[row->context];
    const char *leaf = run_frame_function(run, run_stack_frame(run, row->stack))->name;
    return facts->threads.activities[row->context].call || text_equal(leaf, "syscall") ||
           run->data.items[context->datum].is_atomic ||
           text_equal(run->states.items[context->state].syscall, "futex");
}

// The CPU time in which the function that waited takes the lock and gives it back.
static double locking_time(const struct facts *facts, uint32_t site)
{
    double time = 0;
    facts_foreach_row(row, facts) time += works_lock(facts, row, site) ? row->time : 0;
    return time;
}

static void propose_less_locking(const struct facts *facts, struct proposals *proposals,
                                 const struct contended_lock *lock)
{
    const struct thread_study *study = &facts->threads;
    uint32_t site = lock->sites.items[0].id;
    uint32_t process = facts->run->threads.items[lock->waiters.items[0].id].process;
    double locking = locking_time(facts, site);
    double spared = locking / study->roles[ROLE_WORK] * (study->elapsed - lock->saving);
    struct delay delay = { "lock", site, process, lock->elapsed + spared,
                           .saving = lock->saving + spared };
    struct proposal *proposal = propose_delay(proposals, facts, delay);
    if (!proposal)
        return;
    facts_foreach_row(row, facts)
    {
        if (works_lock(facts, row, site))
            proposal_take(proposal, row);
    }
    say(proposal, "%zu thread%s waited %.2f s for %s, most of it here.", lock->waiters.count,
        text_plural(lock->waiters.count), lock->time, lock->name ?: "a lock");
    if (locking >= 0.005)
        say(proposal, "Taking it and giving it back costs %.2f s of CPU time.", locking);
    proposal->advice =
        "Hold the lock for less, and take it less often: do private work before taking "
        "it, give each thread data of its own and merge at the end, or split the lock.";
}

static void propose_fork_join(const struct facts *facts, struct proposals *proposals,
                              const struct team *team)
{
    // A thread that has no CPU holds up the rest, through no fault of the region's.
    if (team->overhead <= team->queue_time)
        return;
    // Time in the queue has no stack, so the region gets its share of that.
    double whole = facts->threads.elapsed;
    double elapsed =
        fmin(team->elapsed * whole / fmax(whole - team->queue_time, team->elapsed), whole);
    struct delay delay = { "fork-join",
                           team->frame,
                           team->process,
                           elapsed,
                           elapsed - team->work / team->size,
                           .line = team_place(facts->run, team).line,
                           .is_fixed_cost = true };
    struct proposal *proposal = propose_delay(proposals, facts, delay);
    if (!proposal)
        return;
    // No bound: in so brief a region the work is slow too, for its data keeps changing cores.
    proposal->forecast.basis = BASIS_MODELLED;
    proposal->forecast.best = 0;
    say(proposal,
        "The region lasts %.2f s in all. For %.2f s of that no thread works: they are "
        "being started, or are meeting at a barrier.",
        team->elapsed, team->overhead);
    proposal->advice = "Give the region more work each time: make an outer loop the parallel one, "
                       "join neighbouring regions, or add an if clause for small sizes.";
}

static void propose_imbalance(const struct facts *facts, struct proposals *proposals,
                              const struct team *team)
{
    if (team->imbalance < NOTABLE_IMBALANCE * team->work / team->size)
        return;
    struct delay delay = { "imbalance",
                           team->frame,
                           team->process,
                           team->elapsed,
                           .saving = team->imbalance,
                           .line = team_place(facts->run, team).line };
    struct proposal *proposal = propose_delay(proposals, facts, delay);
    if (!proposal)
        return;
    say(proposal,
        "Of %u threads, the busiest works %.2f s and the idlest %.2f s. With even "
        "shares they would finish %.2f s sooner.",
        team->size, team->most_work, team->least_work, team->imbalance);
    if (team->is_openmp)
        proposal->advice = "Deal the work out as threads become free, with schedule(dynamic) or "
                           "schedule(guided).";
    else
        proposal->advice = "Split the work evenly, or let each thread take small pieces from a "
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
static void propose_serial(const struct facts *facts, struct proposals *proposals)
{
    const struct thread_study *study = &facts->threads;
    const struct run *run = facts->run;
    unsigned width = parallel_width(study);
    if (width < 2)
        return;
    AUTO_FREE double *times = new_array(double, run->contexts.count);
    for (uint32_t id = 1; id < run->contexts.count; id++)
        times[id] =
            study->threads[run->contexts.items[id].thread].is_in_team ? 0 : study->serial_times[id];
    uint32_t context;
    struct delay delay = costliest_function(facts, times, &context);
    delay.cause = "serial";
    delay.saving = delay.elapsed * (1 - 1.0 / width);
    struct proposal *proposal = propose_delay(proposals, facts, delay);
    if (!proposal)
        return;
    say(proposal, "It runs for %.2f s on one thread, while elsewhere the program uses %u.",
        delay.elapsed, width);
    proposal->odds = ODDS_LIKELY;
    proposal->advice = "Share this work among the threads too, if its steps are independent, or "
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

static bool propose_confinement(const struct facts *facts, struct proposals *proposals)
{
    const struct thread_study *study = &facts->threads;
    struct confinement confined = find_confinement(study);
    unsigned used = (unsigned)__builtin_popcountll(confined.cpu_mask);
    if (facts->run->recordings.count - 1 > 1 || !used || used == 64 ||
        used >= MIN(confined.count, study->cpus))
        return false;
    struct delay delay = delay_at_thread(study, confined.busiest);
    delay.cause = "affinity";
    delay.elapsed = confined.work / used;
    delay.saving = fmin(delay.elapsed - thread_study_least_elapsed(study), confined.queue_time);
    struct proposal *proposal = propose_delay(proposals, facts, delay);
    if (!proposal)
        return false;
    say(proposal, "%u threads are confined to %u of %u CPUs, and wait %.2f s for their turns.",
        confined.count, used, study->cpus, confined.queue_time);
    proposal->advice = "Give each thread a CPU of its own: check sched_setaffinity, taskset, "
                       "OMP_PLACES and OMP_PROC_BIND. A new thread inherits its maker's CPUs.";
    return true;
}

static struct delay delay_at_busiest(const struct thread_study *study)
{
    uint32_t busiest = 0;
    for (uint32_t id = 1; id < study->run->threads.count; id++) {
        if (study->threads[id].hot_time > study->threads[busiest].hot_time)
            busiest = id;
    }
    return delay_at_thread(study, busiest);
}

// With too few CPUs, a thread that spins keeps the one that it waits for from running.
static bool propose_oversubscription(const struct facts *facts, struct proposals *proposals)
{
    const struct thread_study *study = &facts->threads;
    if (!study->cpus || study->width <= study->cpus)
        return false;
    double spin_time = 0;
    for (uint32_t id = 1; id < study->run->threads.count; id++)
        spin_time += study->threads[id].spin_time;
    struct delay delay = delay_at_busiest(study);
    delay.cause = "affinity";
    delay.elapsed = spin_time / study->cpus;
    delay.saving = fmin(delay.elapsed, study->elapsed - thread_study_least_elapsed(study));
    struct proposal *proposal = propose_delay(proposals, facts, delay);
    if (!proposal)
        return false;
    say(proposal, "%u threads share %u CPU%s, and spin for %.2f s while others wait for one.",
        study->width, study->cpus, text_plural(study->cpus), spin_time);
    proposal->advice = "Run no more threads than there are CPUs, or let them sleep as they wait, "
                       "with OMP_WAIT_POLICY=passive.";
    return true;
}

// OpenMP's spinning is put down to its regions, and a lock's to the lock. This is any other pool's.
static void propose_rest(const struct facts *facts, struct proposals *proposals)
{
    const struct run *run = facts->run;
    uint32_t metric = run_find_metric(run, "time");
    double spin_time = 0;
    run_foreach (total, &run->totals) {
        const struct activity *activity = &facts->threads.activities[total->context];
        if (total->metric == metric && activity->spins && activity->role == ROLE_IDLE)
            spin_time += ns_to_seconds((uint64_t)total->amount);
    }
    struct delay delay = delay_at_busiest(&facts->threads);
    delay.cause = "spin";
    delay.elapsed = fmin(spin_time, facts->threads.elapsed);
    delay.saving = spin_time / MAX(facts->threads.width, 2);
    struct proposal *proposal = propose_delay(proposals, facts, delay);
    if (!proposal)
        return;
    proposal->odds = ODDS_LIKELY;
    say(proposal,
        "Threads with nothing to do spin for %.2f s: they stay on a CPU and ask for work again and "
        "again. That looks like work to top and time, but is waiting. The most work is done here.",
        spin_time);
    proposal->advice =
        "For speed, share more of the work among them. To free the CPUs, which is no "
        "faster, run fewer threads (as with OPENBLAS_NUM_THREADS=1 or "
        "RAYON_NUM_THREADS=1), or have them sleep (OMP_WAIT_POLICY=passive).";
}

void busy_the_threads(struct facts *facts, struct proposals *proposals)
{
    // Threads that lack CPUs show every other symptom too.
    if (propose_confinement(facts, proposals) || propose_oversubscription(facts, proposals))
        return;
    vec_foreach (lock, &facts->threads.locks)
        propose_less_locking(facts, proposals, lock);
    size_t first = proposals->count;
    vec_foreach (team, &facts->threads.teams)
        (team->overhead > team->imbalance ? propose_fork_join : propose_imbalance)(facts, proposals,
                                                                                   team);
    // Idle threads are one loss, whether they spin or sleep.
    if (proposals->count == first)
        propose_rest(facts, proposals);
    if (proposals->count == first || !text_equal((*vec_last(proposals))->cause, "spin"))
        propose_serial(facts, proposals);
}
