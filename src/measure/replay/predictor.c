#include "measure/replay/predictor.h"

#include <math.h>
#include <x86intrin.h>

#include "base/quantile.h"
#include "base/random.h"
#include "runtime/replay/state.h"

#define FEWEST_BRANCHES (4 * PREDICTOR_LEAST_CAPACITY)
#define MOST_BRANCHES 1024
#define ROUNDS 15
#define LEAST_LEARNT 0.85

double predictor_time_branches(const uint8_t *outcomes, uint32_t count)
{
    _mm_lfence();
    uint64_t began = __rdtsc();
    _mm_lfence();
    __asm__ volatile(".p2align 6\n"
                     "1: cmpb $0, (%0)\n jne 2f\n nop\n"
                     "2: inc %0\n dec %1\n jnz 1b\n lfence"
                     : "+r"(outcomes), "+r"(count)
                     :
                     : "cc", "memory");
    return (double)(__rdtsc() - began);
}

static double time_once_learnt(branch_timer *time_branches, const uint8_t *outcomes, uint32_t count)
{
    double best = INFINITY;
    for (unsigned i = 0; i < REPLAY_REPEATS; i++)
        best = fmin(best, time_branches(outcomes, count));
    return best;
}

// Gives the share of their cost that repeating takes away.
static double learn(branch_timer *time_branches, uint32_t count, struct random *random,
                    double *penalty)
{
    AUTO_VEC struct double_vec shares = { 0 };
    AUTO_VEC struct double_vec penalties = { 0 };
    uint8_t outcomes[MOST_BRANCHES];
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (uint32_t i = 0; i < count; i++)
            outcomes[i] = i % 2;
        double easy = time_once_learnt(time_branches, outcomes, count);
        for (uint32_t i = 0; i < count; i++)
            outcomes[i] = (uint8_t)random_below(random, 2);
        double first = time_branches(outcomes, count);
        double cost = fmax(first - easy, 1);
        vec_push(&shares, (first - time_once_learnt(time_branches, outcomes, count)) / cost);
        vec_push(&penalties, 2 * cost / count);
    }
    *penalty = quantile_median(&penalties);
    return quantile_median(&shares);
}

// Half of these branches are mispredicted. Real code is harder to learn, so it gets half of that.
struct predictor_profile predictor_measure(branch_timer *time_branches)
{
    struct predictor_profile profile = { 0 };
    struct random random = { 1 };
    for (uint32_t count = FEWEST_BRANCHES; count <= MOST_BRANCHES; count *= 2) {
        if (learn(time_branches, count, &random, &profile.penalty) >= LEAST_LEARNT)
            profile.capacity = count / 4;
    }
    return profile;
}
