#include "try/winners.h"

#include <math.h>

// A gain that takes more to show is not worth recommending.
#define MOST_VERDICT_ROUNDS 40

// The part of an estimate's range by which chance exceeds the truth about one time in ten.
#define DOUBT 0.4

// Of a candidate's whole gain, for being one part smaller. Otherwise a small gain would be pruned
// away, part by part.
#define MOST_GIVEN_UP 0.1

static size_t count_assumptions(const struct race *race, remedy_set set)
{
    AUTO_VEC struct string_vec assumptions = { 0 };
    AUTO(arena_deinit) struct arena arena = { 0 };
    remedies_list_assumptions(race->project->remedies, set, &arena, &assumptions);
    return assumptions.count;
}

bool race_assumes(const struct race *race, remedy_set set)
{
    return count_assumptions(race, set) > 0;
}

bool race_may_win(const struct race *race, const struct candidate *candidate, bool is_portable)
{
    if (candidate_as_run(candidate)->problem || !candidate_as_run(candidate)->timings.count)
        return false;
    enum try_output output = race_output_of(race, candidate);
    return is_portable ? output == TRY_OUTPUT_SAME && !count_assumptions(race, candidate->remedies)
                       : output != TRY_OUTPUT_DIFFERS;
}

double race_speedup(const struct race *race, const struct candidate *candidate)
{
    return candidate_against(candidate, race_baseline(race)).speedup;
}

static double merit(const struct race *race, const struct candidate *candidate)
{
    double parts = __builtin_popcountll(candidate->remedies) +
                   (double)count_assumptions(race, candidate->remedies);
    return race_speedup(race, candidate) / pow(PART_GAIN, parts / 2);
}

static struct candidate *find_leader(const struct race *race, bool is_portable, bool must_be_sure)
{
    struct candidate *leader = NULL;
    vec_foreach (entry, &race->candidates) {
        struct estimate estimate = candidate_against(*entry, race_baseline(race));
        bool gains = must_be_sure ? estimate.verdict == TRY_FASTER : estimate.speedup > PART_GAIN;
        if (gains && race_may_win(race, *entry, is_portable) &&
            (!leader || merit(race, *entry) > merit(race, leader)))
            leader = *entry;
    }
    return leader;
}

// What the first gains over the second, and what a part has to gain to be believed; in logarithms.
static double lead_of(const struct race *race, const struct candidate *candidate,
                      const struct candidate *other, double *least)
{
    struct estimate estimate = candidate_against(candidate, other);
    if (isnan(estimate.speedup)) { // they never ran in one round
        struct estimate first = candidate_against(candidate, race_baseline(race));
        struct estimate second = candidate_against(other, race_baseline(race));
        estimate.speedup = first.speedup / second.speedup;
        estimate.error = hypot(first.error, second.error);
    }
    *least = fmax(log(PART_GAIN), DOUBT * estimate.error);
    return log(estimate.speedup);
}

bool race_beats(const struct race *race, const struct candidate *candidate,
                const struct candidate *other)
{
    double least;
    double lead = lead_of(race, candidate, other, &least);
    return lead > least;
}

bool race_may_replace(const struct race *race, const struct candidate *smaller,
                      const struct candidate *larger)
{
    double least;
    double lead = lead_of(race, larger, smaller, &least);
    return lead <= fmin(least, MOST_GIVEN_UP * fmax(log(race_speedup(race, larger)), 0));
}

struct candidate *race_leader(const struct race *race, bool is_portable)
{
    struct candidate *fastest = find_leader(race, is_portable, false);
    struct candidate *leader = fastest;
    vec_foreach (entry, &race->candidates) {
        if (leader && !((*entry)->remedies & ~leader->remedies) &&
            race_speedup(race, *entry) > PART_GAIN && race_may_win(race, *entry, is_portable) &&
            race_may_replace(race, *entry, fastest))
            leader = *entry;
    }
    return leader;
}

struct winners race_winners(const struct race *race)
{
    return (struct winners){ find_leader(race, false, true), find_leader(race, true, true) };
}

static bool is_faster(const struct race *race, const struct candidate *candidate, bool is_portable)
{
    return candidate && race_may_win(race, candidate, is_portable) &&
           candidate_against(candidate, race_baseline(race)).verdict == TRY_FASTER;
}

// What assumes more has to gain more.
void race_settle(const struct race *race, struct winners *winners)
{
    if (is_faster(race, winners->best, true) &&
        (!is_faster(race, winners->portable, true) ||
         merit(race, winners->best) > merit(race, winners->portable)))
        winners->portable = winners->best;
    if (!is_faster(race, winners->portable, true))
        winners->portable = NULL;
    if (!is_faster(race, winners->best, false) ||
        (winners->portable &&
         race_speedup(race, winners->best) < LEAST_GAIN * race_speedup(race, winners->portable)))
        winners->best = winners->portable;
}

struct error *race_confirm(struct race *race, double spare_seconds, struct winners *winners)
{
    AUTO_VEC struct candidate_vec finalists = { 0 };
    if (winners->portable)
        vec_push(&finalists, candidate_as_run(winners->portable));
    if (winners->best && candidate_as_run(winners->best) !=
                             candidate_as_run(winners->portable ?: race_baseline(race)))
        vec_push(&finalists, candidate_as_run(winners->best));
    double round_seconds = race_run_seconds(race);
    vec_foreach (finalist, &finalists)
        round_seconds += race_run_seconds(race) / race_speedup(race, *finalist);
    double left = scratch_seconds_left(race->project->scratch);
    double rounds = fmax((left - spare_seconds) / round_seconds, fmin(left / round_seconds, 3));
    unsigned first_round = race->rounds + 1;
    struct race_rules rules = { race_baseline(race), VERDICT_ROUNDS,
                                (unsigned)fmin(rounds, MOST_VERDICT_ROUNDS),
                                .needs_verdict = true };
    TRY(race_run(race, &finalists, &rules));
    vec_foreach (finalist, &finalists) {
        const struct timing_vec *baseline = &race_baseline(race)->timings;
        (*finalist)->is_fresh =
            estimate_speedup(baseline, &(*finalist)->timings, first_round).pairs >= 2;
        if ((*finalist)->is_fresh)
            (*finalist)->first_round = first_round;
    }
    race_settle(race, winners);
    return NULL;
}
