#include "analyze/advice/verdict.h"

#include <math.h>

#include "analyze/advice/rule.h"
#include "base/file.h"
#include "base/text.h"

// With no estimate of its gain, a finding ranks as if it saved this much of its share.
#define GUESSED_SAVING 0.5

#define MOST_PLACES_NAMED 4

// A smaller gain than this could not be told from noise once the fix was made.
#define LEAST_SPEEDUP 1.05

// The share of the run's time that a speed-up takes away.
static double saving_of(double speedup)
{
    return 1 - 1 / speedup;
}

static double saving(const struct finding *finding)
{
    return finding->basis ? saving_of(finding->speedup) : finding->share * GUESSED_SAVING;
}

static bool is_bound(const struct finding *finding)
{
    return finding->basis == BASIS_BOUND;
}

// A call or a wait can be done away with, but a loop's divisions or misses seldom all can.
static double likely_saving(const struct finding *finding)
{
    return saving(finding) * (is_bound(finding) && finding->is_of_loop ? GUESSED_SAVING : 1);
}

static int by_saving(const void *left, const void *right)
{
    return COMPARE(likely_saving(right), likely_saving(left));
}

static bool is_at_same_line(const struct finding *a, const struct finding *b)
{
    return a->line && a->line == b->line && text_equal(a->file, b->file);
}

// One source loop may be compiled many times over; and many small loops may want the same change.
static bool share_a_fix(const struct finding *a, const struct finding *b)
{
    if (!a->is_of_loop || !b->is_of_loop || !text_equal(a->cause, b->cause) ||
        !text_equal(a->process, b->process) || !a->basis != !b->basis || is_bound(a) != is_bound(b))
        return false;
    return is_at_same_line(a, b) || (a->is_minor && b->is_minor);
}

// The two are about different time, so what is left of the run cannot be less than nothing.
static double add_speedups(double a, double b)
{
    return 1 / fmax(1 - saving_of(a) - saving_of(b), 1 / (a * b) / 100);
}

static void absorb(struct finding *first, struct finding *other)
{
    first->share += other->share;
    if (first->basis) {
        first->speedup = add_speedups(first->speedup, other->speedup);
        first->least_speedup = add_speedups(first->least_speedup, other->least_speedup);
        first->most_speedup = add_speedups(first->most_speedup, other->most_speedup);
    }
    if (first->basis != other->basis)
        first->basis = BASIS_MODELLED;
    vec_deinit(&other->evidence);
    other->cause = NULL;
}

static void name_place(const struct finding *finding, struct strset *places)
{
    if (finding->file && finding->line)
        strset_printf(places, "%s:%u", path_base(finding->file), finding->line);
    else
        strset_printf(places, "%s", finding->function);
}

static void gather_kin(struct advice *advice, struct finding *first)
{
    AUTO(strset_deinit) struct strset places = { 0 };
    name_place(first, &places);
    for (struct finding *other = first + 1; other <= vec_last(&advice->findings); other++) {
        if (other->cause && share_a_fix(first, other)) {
            name_place(other, &places);
            absorb(first, other);
        }
    }
    size_t count = places.strings.count - 1;
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    for (size_t i = 1; i <= MIN(count, MOST_PLACES_NAMED); i++)
        strbuf_join(&names, ", ", places.strings.items[i]);
    if (count)
        advice_explain(advice, first,
                       "The share and the gain include %zu more loop%s like it: %s%s.", count,
                       text_plural(count), strbuf_text(&names),
                       count > MOST_PLACES_NAMED ? " and others" : "");
}

static bool is_trifling(const struct finding *finding)
{
    return (finding->is_minor && finding->share < LEAST_SHARE) ||
           (finding->is_of_loop && finding->basis && finding->speedup < LEAST_SPEEDUP);
}

static void merge(struct advice *advice)
{
    size_t kept = 0;
    vec_foreach (finding, &advice->findings) {
        if (!finding->cause)
            continue;
        gather_kin(advice, finding);
        if (is_trifling(finding))
            vec_deinit(&finding->evidence);
        else
            advice->findings.items[kept++] = *finding;
    }
    advice->findings.count = kept;
}

// A wait and the work that others wait for, say, are the same seconds twice. The later finding
// then gets its part of only what the earlier ones leave.
static void yield_to_earlier(struct advice *advice, struct finding *finding, double remaining)
{
    advice_explain(advice, finding,
                   "By itself this would gain %.2fx, but it saves some of the same time as the "
                   "findings above. The gain given is what it adds to them.",
                   finding->speedup);
    finding->speedup = 1 / (1 - saving(finding) * remaining);
    finding->least_speedup = fmin(finding->least_speedup, finding->speedup);
}

// Faster code shortens the waits for it too, so those two kinds of gain multiply and do not add.
static double joint_speedup(const struct advice *advice)
{
    double waits = 0;
    double others = 0;
    vec_foreach (finding, &advice->findings) {
        if (finding->basis)
            *(finding->is_wait_for_work ? &waits : &others) += saving(finding);
    }
    return 1 / ((1 - waits) * (1 - others));
}

void verdict_reach(struct advice *advice)
{
    vec_sort(&advice->findings, by_saving);
    merge(advice);
    vec_sort(&advice->findings, by_saving);

    double remaining = 1;
    vec_foreach (finding, &advice->findings) {
        if (!finding->basis)
            continue;
        if (saving(finding) >= remaining)
            yield_to_earlier(advice, finding, remaining);
        remaining -= saving(finding);
        advice->is_bound |= is_bound(finding);
    }
    advice->speedup = joint_speedup(advice);
    vec_sort(&advice->findings, by_saving);
}
