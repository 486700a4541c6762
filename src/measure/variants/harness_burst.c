// Running a harness's versions.
#include <math.h>
#include <x86intrin.h>

#include "base/clock.h"
#include "measure/variants/harness.h"
#include "measure/variants/pressure.h"
#include "target/tracee.h"

#define WARM_NS (350 * NS_PER_US)
#define TIMED_NS (500 * NS_PER_US)
#define LEAVING_NS (30 * NS_PER_US)

#define ENOUGH_THREADS 0.75
#define TRIES_FOR_ALL_THREADS 12
#define MOST_SHORTFALLS 4

#define MXCSR_SUBNORMAL_FLAGS 0x12 // a subnormal operand, or underflow
#define MXCSR_FLUSH 0x8040         // FTZ and DAZ

static void set_header(const struct copy *copy, uint16_t bytes)
{
    if (copy->header)
        __asm__ volatile("movw %1, %0" : "=m"(*(uint8_t(*)[2])copy->header) : "r"(bytes));
}

static void send_threads(const struct harness *harness, const struct copy *copy)
{
    bool is_solo = harness->conditions & WITH(ALONE);
    for (size_t thread = 0; thread < harness->workspace_count; thread++) {
        bool is_parked = is_solo && thread != harness->workers.items[harness->soloist];
        __atomic_store_n(&harness_workspace(harness, thread)->next,
                         is_parked ? harness->junction.park : copy->entry, __ATOMIC_SEQ_CST);
    }
}

static void switch_to(struct harness *harness, const struct copy *copy)
{
    if (copy->entry == harness->current.entry)
        return;
    set_header(copy, copy->stay);
    send_threads(harness, copy);
    set_header(&harness->current, harness->current.leave);
    harness->current = *copy;
}

struct error *harness_check_outcome(const struct harness *harness)
{
    if (harness->outcome.state == TRIAL_RUNNING)
        return NULL;
    AUTO_FREE char *text = trial_outcome_text(harness->outcome);
    return error_new("in the copy of the program, %s", text);
}

static struct error *run_for(struct harness *harness, uint64_t duration)
{
    harness->outcome = trial_wait(harness->trial, clock_now() + duration);
    return harness_check_outcome(harness);
}

// The original's own setting comes back with the next trial, and nothing is timed with FTZ off
// unless the original had subnormals, and so had it off.
static struct error *set_flushing(struct harness *harness, bool flushes)
{
    harness->outcome = trial_stop(harness->trial);
    TRY(harness_check_outcome(harness));
    vec_foreach (tid, trial_tids(harness->trial)) {
        uint32_t mxcsr;
        if (tracee_get_mxcsr(*tid, &mxcsr))
            tracee_set_mxcsr(*tid, flushes ? mxcsr | MXCSR_FLUSH : mxcsr & ~(uint32_t)MXCSR_FLUSH);
    }
    trial_resume(harness->trial);
    return NULL;
}

static struct error *set_conditions(struct harness *harness, unsigned conditions)
{
    conditions |= harness->flushes ? WITH(FTZ) : 0;
    if ((conditions ^ harness->conditions) & WITH(FTZ))
        TRY(set_flushing(harness, conditions & WITH(FTZ)));
    if (harness->pressure)
        pressure_set(harness->pressure, conditions & WITH(PRESSURE));
    harness->conditions = conditions;
    return NULL;
}

// The ticks that the stubs add to an instance between their two readings of the clock.
static double measure_fences(void)
{
    enum {
        BATCHES = 16,
        READINGS = 64
    };
    uint64_t best = UINT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t sum = 0;
        for (int i = 0; i < READINGS; i++) {
            _mm_lfence();
            sum -= __rdtsc();
            _mm_lfence();
            _mm_lfence();
            sum += __rdtsc();
        }
        best = MIN(best, sum);
    }
    return (double)best / READINGS;
}

static double ns_in_loop(const struct harness *harness, double ticks, double entries)
{
    static double fence_ticks;
    if (fence_ticks == 0)
        fence_ticks = measure_fences();
    double ns_per_tick =
        (double)(clock_now() - harness->opened) / (double)(__rdtsc() - harness->opened_ticks);
    return fmax(ticks - entries * fence_ticks, 0.05 * ticks) * ns_per_tick;
}

static void read_tallies(const struct harness *harness, const struct copy *copy,
                         struct tally *tallies)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (size_t thread = 0; thread < harness->workspace_count; thread++)
        tallies[thread] = harness_workspace(harness, thread)->tallies[copy->tally];
}

static struct reading sum_up(const struct harness *harness, const struct copy *copy,
                             const struct tally *before, uint64_t elapsed)
{
    AUTO_FREE struct tally *after = new_array(struct tally, harness->workspace_count);
    read_tallies(harness, copy, after);
    struct reading reading = { 0 };
    double ticks = 0;
    for (size_t thread = 0; thread < harness->workspace_count; thread++) {
        if (after[thread].entries == before[thread].entries)
            continue;
        reading.threads++;
        reading.entries += (double)(after[thread].entries - before[thread].entries);
        reading.exits += (double)(after[thread].exits - before[thread].exits);
        reading.iterations += (double)(after[thread].progress - before[thread].progress);
        ticks += (double)(after[thread].ticks - before[thread].ticks);
    }
    reading.iterations /= copy->header ? (double)copy->step : 1;
    reading.ns = copy->header ? ns_in_loop(harness, ticks, reading.entries)
                              : (double)elapsed * reading.threads;
    return reading;
}

static struct error *try_burst(struct harness *harness, const struct version *version,
                               struct reading *reading)
{
    AUTO_FREE struct tally *before = new_array(struct tally, harness->workspace_count);
    switch_to(harness, &version->warm);
    TRY(run_for(harness, WARM_NS));

    read_tallies(harness, &version->timed, before);
    uint64_t began = clock_now();
    switch_to(harness, &version->timed);
    TRY(run_for(harness, TIMED_NS));
    switch_to(harness, &version->warm);
    uint64_t elapsed = clock_now() - began;

    TRY(run_for(harness, LEAVING_NS));
    *reading = sum_up(harness, &version->timed, before, elapsed);
    return NULL;
}

static bool is_empty(const struct version *version, const struct reading *reading)
{
    return reading->ns <= 0 ||
           (version->timed.header && reading->iterations <= 0 && reading->exits <= 0);
}

static struct error *await_loop(struct harness *harness, const struct version *version,
                                struct reading *reading)
{
    uint64_t limit = clock_now() + harness->patience;
    for (;;) {
        TRY(try_burst(harness, version, reading));
        if (!is_empty(version, reading))
            return NULL;
        if (clock_now() > harness->deadline)
            return error_new("the budget ran out");
        if (clock_now() > limit)
            return error_new("the copy of the program no longer came to the loop");
        // The soloist may have done its part, and be waiting for the others.
        if (harness->conditions & WITH(ALONE)) {
            harness->soloist = (harness->soloist + 1) % harness->workers.count;
            send_threads(harness, &harness->current);
        }
    }
}

// Threads that share lines or bandwidth are far faster in a burst that one of them sits out, so
// such a burst is repeated, unless they are seldom in the loop together.
struct error *harness_burst(struct harness *harness, const struct version *version,
                            struct reading *reading)
{
    TRY(set_conditions(harness, version->conditions));
    bool insists = !(version->conditions & WITH(ALONE)) && harness->shortfalls < MOST_SHORTFALLS;
    for (unsigned tries = insists ? TRIES_FOR_ALL_THREADS : 1; tries--;) {
        TRY(await_loop(harness, version, reading));
        harness->together = MAX(harness->together, reading->threads);
        if (reading->threads >= ENOUGH_THREADS * MIN(harness->together, harness->cpu_count)) {
            harness->shortfalls = 0;
            return NULL;
        }
    }
    harness->shortfalls += insists;
    return NULL;
}

struct error *harness_take_ring(struct harness *harness, const struct version *version,
                                struct access_log *access_log)
{
    uint64_t *ring = memset(harness->data.bytes + harness_ring_offset(harness), 0, RING_BYTES);
    struct workspace *lead = harness_workspace(harness, harness->lead);
    lead->ring_address = harness->data.address + harness_ring_offset(harness);

    // The thread must have left the logging copy before its ring is read, so a copy of REF comes
    // after.
    struct version recording = { .warm = harness->current, .timed = version->timed };
    struct reading reading;
    TRY(harness_burst(harness, &recording, &reading));
    access_log_add_ring(access_log, ring, lead->ring_position);
    return NULL;
}

bool harness_saw_subnormals(struct harness *harness)
{
    harness->outcome = trial_stop(harness->trial);
    if (harness->outcome.state != TRIAL_RUNNING)
        return false;
    uint32_t mxcsr = 0;
    tracee_get_mxcsr(trial_tids(harness->trial)->items[harness->lead], &mxcsr);
    trial_resume(harness->trial);
    return (mxcsr & MXCSR_SUBNORMAL_FLAGS) && (mxcsr & MXCSR_FLUSH) != MXCSR_FLUSH;
}
