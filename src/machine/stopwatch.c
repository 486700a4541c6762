#include "machine/stopwatch.h"

#include <math.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/quantile.h"

#define CHAIN_UNROLL 100
#define CHAIN_ITERATIONS 50
#define CLOCK_TOLERANCE 0.01
#define AGREEING_ROUNDS 4
#define MOST_REPEATS 4

#define DEFINE_CHAIN(name, instruction)                                 \
    static void name(uint64_t iterations, UNUSED void *data)            \
    {                                                                   \
        uint64_t value = 1;                                             \
        while (iterations--)                                            \
            __asm__ volatile(".rept %c1\n" instruction " %0, %0\n.endr" \
                             : "+r"(value)                              \
                             : "i"(CHAIN_UNROLL));                      \
    }

DEFINE_CHAIN(multiply_chain, "imul")
DEFINE_CHAIN(add_chain, "add")

static double clock_overhead;
static double multiply_latency;

static double time_once(timed_code *code, void *data, uint64_t iterations)
{
    uint64_t start = clock_now();
    code(iterations, data);
    return fmax((double)(clock_now() - start) - clock_overhead, 1);
}

static void do_nothing(UNUSED uint64_t iterations, UNUSED void *data)
{
}

// An add takes one cycle everywhere, but a chain of them is easily delayed by the core's other
// thread. So it serves only to learn the multiply's latency, which is a small whole number.
static void calibrate(void)
{
    double nothing = INFINITY, adds = INFINITY, multiplies = INFINITY;
    for (int round = 0; round < 64; round++) {
        nothing = fmin(nothing, time_once(do_nothing, NULL, 1));
        adds = fmin(adds, time_once(add_chain, NULL, CHAIN_ITERATIONS));
        multiplies = fmin(multiplies, time_once(multiply_chain, NULL, CHAIN_ITERATIONS));
    }
    clock_overhead = nothing;
    multiply_latency = fmax(round((multiplies - nothing) / fmax(adds - nothing, 1)), 3);
}

double stopwatch_ghz(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, calibrate);
    double cycles = multiply_latency * CHAIN_UNROLL * CHAIN_ITERATIONS;
    return cycles / time_once(multiply_chain, NULL, CHAIN_ITERATIONS);
}

// Warms the code up, too. Each count is timed twice, lest one interrupt cut the rounds short.
static uint64_t iterations_to_fill(timed_code *code, void *data, double round_ns)
{
    for (uint64_t iterations = 1;; iterations *= 4) {
        double ns = time_once(code, data, iterations);
        if (ns >= round_ns / 4)
            ns = fmin(ns, time_once(code, data, iterations));
        if (ns >= round_ns / 4 || iterations > UINT32_MAX)
            return (uint64_t)ceil((double)iterations * round_ns / ns);
    }
}

struct rounds {
    struct double_vec ns;
    struct double_vec cycles; // of the rounds in which the clock held steady
    double highest_ghz;
};

static void time_rounds(timed_code *code, void *data, uint64_t iterations, unsigned count,
                        struct rounds *rounds)
{
    double before = stopwatch_ghz();
    while (count--) {
        double ns = time_once(code, data, iterations) / (double)iterations;
        double after = stopwatch_ghz();
        double ghz = fmax(before, after);
        vec_push(&rounds->ns, ns);
        if (fabs(after - before) <= CLOCK_TOLERANCE * ghz)
            vec_push(&rounds->cycles, ns * ghz);
        rounds->highest_ghz = fmax(rounds->highest_ghz, ghz);
        before = after;
    }
}

// The very best count of cycles is passed over: if both its readings of the clock were slowed
// alike, it is too good to be true.
static struct timing judge(struct rounds *rounds, double tolerance)
{
    doubles_sort(&rounds->ns);
    doubles_sort(&rounds->cycles);
    struct timing timing = { .ns = rounds->ns.items[0], .spread = 1 };
    timing.cycles = timing.ns * rounds->highest_ghz;
    if (rounds->cycles.count > AGREEING_ROUNDS) {
        timing.cycles = rounds->cycles.items[1];
        timing.spread = rounds->cycles.items[AGREEING_ROUNDS] / timing.cycles - 1;
    }
    timing.is_noisy = timing.spread > tolerance;
    return timing;
}

struct timing stopwatch_measure(timed_code *code, void *data, const struct stopwatch_plan *plan)
{
    struct stopwatch_plan given = plan ? *plan : (struct stopwatch_plan){ 0 };
    struct rounds rounds = { .highest_ghz = stopwatch_ghz() };
    uint64_t iterations =
        iterations_to_fill(code, data, (double)(given.round_ns ?: 40 * NS_PER_US));

    struct timing timing = { .is_noisy = true };
    for (int repeat = 0; repeat < MOST_REPEATS && timing.is_noisy; repeat++) {
        time_rounds(code, data, iterations, given.rounds ?: 12, &rounds);
        timing = judge(&rounds, given.tolerance > 0 ? given.tolerance : 0.02);
    }
    vec_deinit(&rounds.ns);
    vec_deinit(&rounds.cycles);
    return timing;
}
