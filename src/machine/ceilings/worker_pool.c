#include "machine/ceilings/worker_pool.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/vec.h"

// A member that ran for less of its round than this was made to wait.
#define LEAST_RUNNING_SHARE 0.97

// And likewise if its start was later than this share of the round.
#define LATEST_START 0.1

// A round that was disturbed is made up for, up to this many times over.
#define MOST_REPEATS 3

struct worker_pool {
    const struct pool_job *job;
    struct worker_thread *worker_threads;
    atomic_size_t arrivals;
    atomic_bool has_failed;
    bool is_done;
    unsigned clean_rounds;
    struct timing best;
};

struct worker_thread {
    struct worker_pool *worker_pool;
    const struct pool_worker *member;
    pthread_t thread;
    size_t meetings;
    uint64_t start;
    uint64_t end;
    uint64_t running; // its CPU time meanwhile
};

// Waits for all the others. False if they will never come.
static bool meet(struct worker_thread *worker_thread)
{
    struct worker_pool *worker_pool = worker_thread->worker_pool;
    size_t expected = ++worker_thread->meetings * worker_pool->job->member_count;
    worker_pool->arrivals++;
    while (worker_pool->arrivals < expected && !worker_pool->has_failed)
        __builtin_ia32_pause();
    return !worker_pool->has_failed;
}

static void work(struct worker_thread *worker_thread)
{
    const struct pool_job *job = worker_thread->worker_pool->job;
    uint64_t ran_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    worker_thread->start = clock_now();
    job->code(job->iterations, worker_thread->member->data);
    worker_thread->end = clock_now();
    worker_thread->running = clock_read(CLOCK_THREAD_CPUTIME_ID) - ran_before;
}

// Of a disturbed round, the CPU time is the better guess.
static struct timing judge_round(const struct worker_pool *worker_pool, double ghz)
{
    uint64_t first_start = UINT64_MAX, last_start = 0, end = 0, running = 0;
    bool was_disturbed = false;
    for (size_t i = 0; i < worker_pool->job->member_count; i++) {
        const struct worker_thread *worker_thread = &worker_pool->worker_threads[i];
        first_start = MIN(first_start, worker_thread->start);
        last_start = MAX(last_start, worker_thread->start);
        end = MAX(end, worker_thread->end);
        running = MAX(running, worker_thread->running);
        was_disturbed |= (double)worker_thread->running <
                         LEAST_RUNNING_SHARE * (double)(worker_thread->end - worker_thread->start);
    }
    was_disturbed |=
        (double)(last_start - first_start) > LATEST_START * (double)(end - first_start);
    double ns = (double)(was_disturbed ? running : end - first_start) /
                (double)worker_pool->job->iterations;
    return (struct timing){ .cycles = ns * ghz, .ns = ns, .is_noisy = was_disturbed };
}

static void score_round(struct worker_pool *worker_pool, unsigned round, double ghz)
{
    struct timing timing = judge_round(worker_pool, ghz);
    bool is_cleaner = worker_pool->best.is_noisy && !timing.is_noisy;
    if (is_cleaner ||
        (timing.is_noisy == worker_pool->best.is_noisy && timing.ns < worker_pool->best.ns))
        worker_pool->best = timing;
    worker_pool->clean_rounds += !timing.is_noisy;
    unsigned wanted = worker_pool->job->rounds;
    worker_pool->is_done = worker_pool->clean_rounds == wanted || round == MOST_REPEATS * wanted;
}

static void *serve(void *argument)
{
    struct worker_thread *worker_thread = argument;
    struct worker_pool *worker_pool = worker_thread->worker_pool;
    if (worker_pool->job->prepare)
        worker_pool->job->prepare(worker_thread->member->data);
    for (unsigned round = 0; meet(worker_thread) && !worker_pool->is_done; round++) {
        work(worker_thread);
        double ghz = fmax(stopwatch_ghz(), stopwatch_ghz());
        if (meet(worker_thread) && round && worker_thread == worker_pool->worker_threads)
            score_round(worker_pool, round, ghz);
    }
    return NULL;
}

// A new thread would inherit this one's CPU, and wait there while this one spins.
static bool start_worker_thread(struct worker_thread *worker_thread)
{
    unsigned cpu = worker_thread->member->cpu;
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    AUTO_FREE cpu_set_t *set = xcalloc(1, size);
    CPU_SET_S(cpu, size, set);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    bool is_started =
        pthread_attr_setaffinity_np(&attributes, size, set) == 0 &&
        pthread_create(&worker_thread->thread, &attributes, serve, worker_thread) == 0;
    pthread_attr_destroy(&attributes);
    return is_started;
}

bool worker_pool_time(const struct pool_job *job, struct timing *timing)
{
    AUTO_FREE struct worker_thread *worker_threads =
        new_array(struct worker_thread, job->member_count);
    struct worker_pool worker_pool = { job, worker_threads,
                                       .best = { .ns = INFINITY, .is_noisy = true } };
    for (size_t i = 0; i < job->member_count; i++)
        worker_threads[i] = (struct worker_thread){ &worker_pool, .member = &job->members[i] };

    size_t started = 1;
    while (started < job->member_count && !worker_pool.has_failed) {
        if (start_worker_thread(&worker_threads[started]))
            started++;
        else
            worker_pool.has_failed = true;
    }
    serve(&worker_threads[0]);
    for (size_t i = 1; i < started; i++)
        pthread_join(worker_threads[i].thread, NULL);
    *timing = worker_pool.best;
    return !worker_pool.has_failed;
}
