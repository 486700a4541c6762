#include "analyze/loops/prospects.h"

// A smaller gain is rounding in the model, not a reason to touch the loop.
#define LEAST_GAIN 1.02

static int by_saving(const void *left, const void *right)
{
    const struct prospect_step *a = left;
    const struct prospect_step *b = right;
    return COMPARE(b->saved, a->saved) ?: COMPARE(a->loop, b->loop);
}

void prospect_init(struct prospect *prospect, const struct loop_study *study, enum what_if change)
{
    *prospect = (struct prospect){ 0 };
    double total = 0;
    vec_foreach (loop, &study->loops) {
        double gain = studied_loop_gain(loop, change);
        if (gain >= LEAST_GAIN && loop->time > 0) {
            struct prospect_step step = { loop, .saved = loop->time * (1 - 1 / gain) };
            total += vec_push(&prospect->steps, step)->saved;
        }
    }
    vec_sort(&prospect->steps, by_saving);

    double saved = 0, coverage = 0;
    vec_foreach (step, &prospect->steps) {
        prospect->steps_for_most += saved < PROSPECT_MOST * total;
        saved += step->saved;
        coverage += step->loop->share;
        step->coverage = coverage;
        step->speedup = evidence_speedup(&study->evidence, saved);
    }
}

void prospect_deinit(struct prospect *prospect)
{
    vec_deinit(&prospect->steps);
}
