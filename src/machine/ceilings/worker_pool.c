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

struct crew {
    const struct crew_job *job;
    struct hand *hands;
    atomic_size_t arrivals;
    atomic_bool has_failed;
    bool is_done;
    unsigned clean_rounds;
    struct timing best;
};

struct hand {
    struct crew *crew;
    const struct crew_member *member;
    pthread_t thread;
    size_t meetings;
    uint64_t start;
    uint64_t end;
    uint64_t running; // its CPU time meanwhile
};

// Waits for all the others. False if they will never come.
static bool meet(struct hand *hand)
{
    struct crew *crew = hand->crew;
    size_t expected = ++hand->meetings * crew->job->member_count;
    crew->arrivals++;
    while (crew->arrivals < expected && !crew->has_failed)
        __builtin_ia32_pause();
    return !crew->has_failed;
}

static void work(struct hand *hand)
{
    const struct crew_job *job = hand->crew->job;
    uint64_t ran_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    hand->start = clock_now();
    job->code(job->iterations, hand->member->data);
    hand->end = clock_now();
    hand->running = clock_read(CLOCK_THREAD_CPUTIME_ID) - ran_before;
}

// Of a disturbed round, the CPU time is the better guess.
static struct timing judge_round(const struct crew *crew, double ghz)
{
    uint64_t first_start = UINT64_MAX, last_start = 0, end = 0, running = 0;
    bool was_disturbed = false;
    for (size_t i = 0; i < crew->job->member_count; i++) {
        const struct hand *hand = &crew->hands[i];
        first_start = MIN(first_start, hand->start);
        last_start = MAX(last_start, hand->start);
        end = MAX(end, hand->end);
        running = MAX(running, hand->running);
        was_disturbed |=
            (double)hand->running < LEAST_RUNNING_SHARE * (double)(hand->end - hand->start);
    }
    was_disturbed |=
        (double)(last_start - first_start) > LATEST_START * (double)(end - first_start);
    double ns =
        (double)(was_disturbed ? running : end - first_start) / (double)crew->job->iterations;
    return (struct timing){ .cycles = ns * ghz, .ns = ns, .is_noisy = was_disturbed };
}

static void score_round(struct crew *crew, unsigned round, double ghz)
{
    struct timing timing = judge_round(crew, ghz);
    bool is_cleaner = crew->best.is_noisy && !timing.is_noisy;
    if (is_cleaner || (timing.is_noisy == crew->best.is_noisy && timing.ns < crew->best.ns))
        crew->best = timing;
    crew->clean_rounds += !timing.is_noisy;
    unsigned wanted = crew->job->rounds;
    crew->is_done = crew->clean_rounds == wanted || round == MOST_REPEATS * wanted;
}

static void *serve(void *argument)
{
    struct hand *hand = argument;
    struct crew *crew = hand->crew;
    if (crew->job->prepare)
        crew->job->prepare(hand->member->data);
    for (unsigned round = 0; meet(hand) && !crew->is_done; round++) {
        work(hand);
        double ghz = fmax(stopwatch_ghz(), stopwatch_ghz());
        if (meet(hand) && round && hand == crew->hands)
            score_round(crew, round, ghz);
    }
    return NULL;
}

// A new thread would inherit this one's CPU, and wait there while this one spins.
static bool start_hand(struct hand *hand)
{
    unsigned cpu = hand->member->cpu;
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    AUTO_FREE cpu_set_t *set = xcalloc(1, size);
    CPU_SET_S(cpu, size, set);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    bool is_started = pthread_attr_setaffinity_np(&attributes, size, set) == 0 &&
                      pthread_create(&hand->thread, &attributes, serve, hand) == 0;
    pthread_attr_destroy(&attributes);
    return is_started;
}

bool crew_time(const struct crew_job *job, struct timing *timing)
{
    AUTO_FREE struct hand *hands = new_array(struct hand, job->member_count);
    struct crew crew = { job, hands, .best = { .ns = INFINITY, .is_noisy = true } };
    for (size_t i = 0; i < job->member_count; i++)
        hands[i] = (struct hand){ &crew, .member = &job->members[i] };

    size_t started = 1;
    while (started < job->member_count && !crew.has_failed) {
        if (start_hand(&hands[started]))
            started++;
        else
            crew.has_failed = true;
    }
    serve(&hands[0]);
    for (size_t i = 1; i < started; i++)
        pthread_join(hands[i].thread, NULL);
    *timing = crew.best;
    return !crew.has_failed;
}
