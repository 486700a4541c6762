// Running a lab's versions.
#include <math.h>
#include <x86intrin.h>

#include "base/clock.h"
#include "measure/variants/harness.h"
#include "measure/variants/pressure.h"
#include "target/tracee.h"

#define WARM_NS (350 * NS_PER_US)
#define TIMED_NS (500 * NS_PER_US)
#define LEAVING_NS (30 * NS_PER_US)

#define MXCSR_SUBNORMAL_FLAGS 0x12 // a subnormal operand, or underflow
#define MXCSR_FLUSH 0x8040         // FTZ and DAZ

static void set_header(const struct copy *copy, uint16_t bytes)
{
    if (copy->header)
        __asm__ volatile("movw %1, %0" : "=m"(*(uint8_t(*)[2])copy->header) : "r"(bytes));
}

static void switch_to(struct lab *lab, const struct copy *copy)
{
    if (copy->entry == lab->current.entry)
        return;
    set_header(copy, copy->stay);
    for (size_t thread = 0; thread < lab->thread_count; thread++) {
        bool is_parked = (lab->conditions & WITH(ALONE)) && thread != lab->lead;
        __atomic_store_n(&lab_workspace(lab, thread)->next,
                         is_parked ? lab->junction.park : copy->entry, __ATOMIC_SEQ_CST);
    }
    set_header(&lab->current, lab->current.leave);
    lab->current = *copy;
}

struct error *lab_check_outcome(const struct lab *lab)
{
    if (lab->outcome.state == TRIAL_RUNNING)
        return NULL;
    AUTO_FREE char *text = trial_outcome_text(lab->outcome);
    return error_new("in the copy of the program, %s", text);
}

static struct error *run_for(struct lab *lab, uint64_t duration)
{
    lab->outcome = trial_wait(lab->trial, clock_now() + duration);
    return lab_check_outcome(lab);
}

// The original's own setting comes back with the next trial, and nothing is timed with FTZ off
// unless the original had subnormals, and so had it off.
static struct error *set_flushing(struct lab *lab, bool flushes)
{
    lab->outcome = trial_stop(lab->trial);
    TRY(lab_check_outcome(lab));
    vec_foreach (tid, trial_tids(lab->trial)) {
        uint32_t mxcsr;
        if (tracee_get_mxcsr(*tid, &mxcsr))
            tracee_set_mxcsr(*tid, flushes ? mxcsr | MXCSR_FLUSH : mxcsr & ~(uint32_t)MXCSR_FLUSH);
    }
    trial_resume(lab->trial);
    return NULL;
}

static struct error *set_conditions(struct lab *lab, unsigned conditions)
{
    conditions |= lab->flushes ? WITH(FTZ) : 0;
    if ((conditions ^ lab->conditions) & WITH(FTZ))
        TRY(set_flushing(lab, conditions & WITH(FTZ)));
    if (lab->pressure)
        pressure_set(lab->pressure, conditions & WITH(PRESSURE));
    lab->conditions = conditions;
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

static double ns_in_loop(const struct lab *lab, double ticks, double entries)
{
    static double fence_ticks;
    if (fence_ticks == 0)
        fence_ticks = measure_fences();
    double ns_per_tick =
        (double)(clock_now() - lab->opened) / (double)(__rdtsc() - lab->opened_ticks);
    return fmax(ticks - entries * fence_ticks, 0.05 * ticks) * ns_per_tick;
}

static void read_tallies(const struct lab *lab, const struct copy *copy, struct tally *tallies)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (size_t thread = 0; thread < lab->thread_count; thread++)
        tallies[thread] = lab_workspace(lab, thread)->tallies[copy->tally];
}

static struct reading sum_up(const struct lab *lab, const struct copy *copy,
                             const struct tally *before, uint64_t elapsed)
{
    AUTO_FREE struct tally *after = new_array(struct tally, lab->thread_count);
    read_tallies(lab, copy, after);
    struct reading reading = { 0 };
    double ticks = 0;
    for (size_t thread = 0; thread < lab->thread_count; thread++) {
        if (after[thread].entries == before[thread].entries)
            continue;
        reading.threads++;
        reading.entries += (double)(after[thread].entries - before[thread].entries);
        reading.exits += (double)(after[thread].exits - before[thread].exits);
        reading.iterations += (double)(after[thread].progress - before[thread].progress);
        ticks += (double)(after[thread].ticks - before[thread].ticks);
    }
    reading.iterations /= copy->header ? (double)copy->step : 1;
    reading.ns =
        copy->header ? ns_in_loop(lab, ticks, reading.entries) : (double)elapsed * reading.threads;
    return reading;
}

static struct error *try_burst(struct lab *lab, const struct version *version,
                               struct reading *reading)
{
    AUTO_FREE struct tally *before = new_array(struct tally, lab->thread_count);
    switch_to(lab, &version->warm);
    TRY(run_for(lab, WARM_NS));

    read_tallies(lab, &version->timed, before);
    uint64_t began = clock_now();
    switch_to(lab, &version->timed);
    TRY(run_for(lab, TIMED_NS));
    switch_to(lab, &version->warm);
    uint64_t elapsed = clock_now() - began;

    TRY(run_for(lab, LEAVING_NS));
    *reading = sum_up(lab, &version->timed, before, elapsed);
    return NULL;
}

struct error *lab_burst(struct lab *lab, const struct version *version, struct reading *reading)
{
    TRY(set_conditions(lab, version->conditions));
    uint64_t limit = clock_now() + lab->patience;
    for (;;) {
        TRY(try_burst(lab, version, reading));
        if (reading->ns > 0 &&
            (reading->iterations > 0 || !version->timed.header || reading->exits > 0))
            return NULL;
        if (clock_now() > lab->deadline)
            return error_new("the budget ran out");
        if (clock_now() > limit)
            return error_new("the copy of the program no longer came to the loop");
    }
}

struct error *lab_take_ring(struct lab *lab, const struct version *version, struct census *census)
{
    uint64_t *ring = memset(lab->data.bytes + lab_ring_offset(lab), 0, RING_BYTES);
    struct workspace *lead = lab_workspace(lab, lab->lead);
    lead->ring_address = lab->data.address + lab_ring_offset(lab);

    // The thread must have left the census before its ring is read, so a copy of REF comes after.
    struct version recording = { .warm = lab->current, .timed = version->timed };
    struct reading reading;
    TRY(lab_burst(lab, &recording, &reading));
    census_add_ring(census, ring, lead->ring_position);
    return NULL;
}

bool lab_saw_subnormals(struct lab *lab)
{
    lab->outcome = trial_stop(lab->trial);
    if (lab->outcome.state != TRIAL_RUNNING)
        return false;
    uint32_t mxcsr = 0;
    tracee_get_mxcsr(trial_tids(lab->trial)->items[lab->lead], &mxcsr);
    trial_resume(lab->trial);
    return (mxcsr & MXCSR_SUBNORMAL_FLAGS) && (mxcsr & MXCSR_FLUSH) != MXCSR_FLUSH;
}
