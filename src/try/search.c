#include "try/search.h"

#include <math.h>

#include "base/text.h"
#include "try/rebuild.h"
#include "try/words.h"

// So many candidates share each run of the baseline.
#define BATCH 4

#define SCREEN_ROUNDS 3
#define MOST_SCREEN_ROUNDS 8
#define VERDICT_ROUNDS 5
#define MOST_VERDICT_ROUNDS 40
#define RESERVED_ROUNDS 12

// Of the time that is left as each begins.
#define MOST_FINAL_SHARE 0.3
#define SCREEN_SHARE 0.6
#define COMBINE_SHARE 0.6

#define MOST_COMBINATIONS 6

// What each part of a set, and each assumption, has to gain to be worth its place.
#define PART_GAIN 1.02

struct search {
    struct race *race;
    const struct remedy_vec *remedies;
    double reserve;   // seconds that the present stage must leave
    bool is_portable; // only such candidates may win
    unsigned rounds;  // for each comparison
    struct string_vec untried;
};

static double seconds_free(const struct search *search)
{
    return scratch_seconds_left(search->race->project->scratch) - search->reserve;
}

static size_t count_assumptions(const struct race *race, remedy_set set)
{
    AUTO_VEC struct string_vec assumptions = { 0 };
    AUTO(arena_deinit) struct arena arena = { 0 };
    remedies_list_assumptions(race->project->remedies, set, &arena, &assumptions);
    return assumptions.count;
}

static bool may_win(const struct race *race, const struct candidate *candidate, bool is_portable)
{
    if (candidate_as_run(candidate)->problem || !candidate_as_run(candidate)->timings.count)
        return false;
    enum try_output output = race_output_of(race, candidate);
    return is_portable ? output == TRY_OUTPUT_SAME && !count_assumptions(race, candidate->remedies)
                       : output != TRY_OUTPUT_DIFFERS;
}

static double speedup_of(const struct race *race, const struct candidate *candidate)
{
    return candidate_against(candidate, race_baseline(race)).speedup;
}

static double merit(const struct race *race, const struct candidate *candidate)
{
    double parts = __builtin_popcountll(candidate->remedies) +
                   (double)count_assumptions(race, candidate->remedies);
    return speedup_of(race, candidate) / pow(PART_GAIN, parts / 2);
}

static struct candidate *find_leader(const struct race *race, bool is_portable, bool must_be_sure)
{
    struct candidate *leader = NULL;
    vec_foreach (entry, &race->candidates) {
        struct estimate estimate = candidate_against(*entry, race_baseline(race));
        bool gains = must_be_sure ? estimate.verdict == TRY_FASTER : estimate.speedup > PART_GAIN;
        if (gains && may_win(race, *entry, is_portable) &&
            (!leader || merit(race, *entry) > merit(race, leader)))
            leader = *entry;
    }
    return leader;
}

struct winners search_leaders(const struct race *race)
{
    return (struct winners){ find_leader(race, false, true), find_leader(race, true, true) };
}

static double cost_of(const struct search *search, remedy_set set, unsigned rounds)
{
    const struct race *race = search->race;
    bool is_global = false;
    double builds = remedies_for_build(search->remedies, set) != 0;
    double runs = rounds;
    remedy_foreach (remedy, search->remedies, set) {
        is_global |= remedy->is_global;
        builds += remedy->is_guided;
        runs += 2 * remedy->is_guided;
    }
    return builds * project_build_seconds(race->project, is_global) + runs * race_run_seconds(race);
}

static struct error *compare(struct search *search, const struct u64_vec *sets,
                             struct candidate *reference, struct candidate_vec *entered)
{
    TRY(race_enter(search->race, sets, entered));
    struct race_rules rules = { reference, MIN(search->rounds, SCREEN_ROUNDS),
                                .most_rounds = search->rounds };
    return race_run(search->race, entered, &rules);
}

static struct error *screen_batch(struct search *search, struct u64_vec *batch)
{
    AUTO_VEC struct candidate_vec entered = { 0 };
    TRY(compare(search, batch, race_baseline(search->race), &entered));
    batch->count = 0;
    return NULL;
}

static void queue_fallbacks(const struct search *search, struct u64_vec *sets)
{
    vec_foreach (entry, &search->race->candidates) {
        enum try_output output = candidate_as_run(*entry)->match.output;
        if (output == TRY_OUTPUT_SAME || !(speedup_of(search->race, *entry) > LEAST_GAIN))
            continue;
        remedy_foreach (remedy, search->remedies, (*entry)->remedies) {
            if (remedy->if_differs &&
                ((*entry)->remedies & ~remedy->with) == remedy_bit(search->remedies, remedy))
                vec_push(sets, (*entry)->remedies | remedy->if_differs);
        }
    }
}

static bool is_only_a_fallback(const struct search *search, const struct remedy *remedy)
{
    vec_foreach (other, search->remedies) {
        if (other->if_differs & remedy_bit(search->remedies, remedy))
            return true;
    }
    return false;
}

static struct error *screen(struct search *search)
{
    struct arena *arena = &search->race->project->scratch->arena;
    AUTO_VEC struct u64_vec batch = { 0 };
    double cost = 0;
    vec_foreach (remedy, search->remedies) {
        remedy_set bit = remedy_bit(search->remedies, remedy);
        remedy_set set = remedies_merge(search->remedies, remedy->with, bit);
        if (is_only_a_fallback(search, remedy))
            continue;
        double own_cost = cost_of(search, set, MIN(search->rounds, SCREEN_ROUNDS));
        if (cost + own_cost > seconds_free(search) &&
            (cost || search->race->candidates.count > 1)) {
            vec_push(&search->untried, remedies_describe(search->remedies, bit, arena));
            continue;
        }
        vec_push(&batch, set);
        cost += own_cost;
        if (batch.count == BATCH) {
            TRY(screen_batch(search, &batch));
            cost = 0;
        }
    }
    TRY(screen_batch(search, &batch));
    queue_fallbacks(search, &batch);
    return screen_batch(search, &batch);
}

// Times a set against the leader, if there is time; gives NULL if not, or if it may not win.
static struct error *challenge(struct search *search, remedy_set set, struct candidate *leader,
                               struct candidate **challenger)
{
    *challenger = NULL;
    if (cost_of(search, set, 2 * MIN(search->rounds, SCREEN_ROUNDS)) > seconds_free(search))
        return NULL;
    AUTO_VEC struct candidate_vec entered = { 0 };
    TRY(compare(search, &(struct u64_vec){ &set, .count = 1 }, leader, &entered));
    if (may_win(search->race, entered.items[0], search->is_portable))
        *challenger = entered.items[0];
    return NULL;
}

// What a candidate gains over the best of those that are a part of it and of the leader.
static double added_gain(const struct search *search, const struct candidate *candidate,
                         remedy_set leader)
{
    double shared = 1;
    vec_foreach (part, &search->race->candidates) {
        if (!((*part)->remedies & ~(candidate->remedies & leader)))
            shared = fmax(shared, speedup_of(search->race, *part));
    }
    return speedup_of(search->race, candidate) / shared;
}

static struct candidate *next_partner(const struct search *search, const struct candidate *leader,
                                      size_t singles, bool *is_used)
{
    const struct race *race = search->race;
    size_t found = 0;
    double most = PART_GAIN;
    for (size_t i = 1; i < singles; i++) {
        const struct candidate *candidate = race->candidates.items[i];
        if (is_used[i] || candidate->twin || !(candidate->remedies & ~leader->remedies) ||
            !may_win(race, candidate, search->is_portable))
            continue;
        double gain = added_gain(search, candidate, leader->remedies);
        if (gain > most) {
            most = gain;
            found = i;
        }
    }
    is_used[found] = true;
    return found ? race->candidates.items[found] : NULL;
}

static struct error *combine(struct search *search, struct candidate **leader)
{
    size_t singles = search->race->candidates.count;
    AUTO_FREE bool *is_used = new_array(bool, singles);
    for (unsigned count = 0; count < MOST_COMBINATIONS; count++) {
        const struct candidate *partner = next_partner(search, *leader, singles, is_used);
        if (!partner)
            break;
        struct candidate *both;
        TRY(challenge(search,
                      remedies_merge(search->remedies, (*leader)->remedies, partner->remedies),
                      *leader, &both));
        if (both && candidate_against(both, *leader).speedup > PART_GAIN)
            *leader = both;
    }
    return NULL;
}

// The parts that assume something go first.
static struct error *prune(struct search *search, struct candidate **leader)
{
    for (int pass = 0; pass < 2; pass++) {
        remedy_foreach (remedy, search->remedies, (*leader)->remedies) {
            remedy_set rest = (*leader)->remedies & ~remedy_bit(search->remedies, remedy);
            struct candidate *smaller = NULL;
            if (rest && (remedy->assumes != NULL) == (pass == 0))
                TRY(challenge(search, rest, *leader, &smaller));
            if (smaller && candidate_against(smaller, *leader).speedup > 1 / PART_GAIN)
                *leader = smaller;
        }
    }
    return NULL;
}

// Spends up to `share` of the free time on the best candidate of a kind.
static struct error *refine(struct search search, bool is_portable, double share,
                            struct candidate **leader)
{
    search.is_portable = is_portable;
    double seconds = share * fmax(seconds_free(&search), 0);
    double reserve = search.reserve + seconds_free(&search) - seconds;
    *leader = find_leader(search.race, is_portable, false);
    if (!*leader)
        return NULL;
    search.reserve = reserve + (1 - COMBINE_SHARE) * seconds;
    TRY(combine(&search, leader));
    search.reserve = reserve;
    return prune(&search, leader);
}

static bool is_faster(const struct race *race, const struct candidate *candidate, bool is_portable)
{
    return candidate && may_win(race, candidate, is_portable) &&
           candidate_against(candidate, race_baseline(race)).verdict == TRY_FASTER;
}

// The best of many looks better than it is, so only runs made after the choice are reported.
static struct error *confirm(struct race *race, double spare_seconds, struct winners *winners)
{
    AUTO_VEC struct candidate_vec finalists = { 0 };
    if (winners->portable)
        vec_push(&finalists, candidate_as_run(winners->portable));
    if (winners->best && candidate_as_run(winners->best) !=
                             candidate_as_run(winners->portable ?: race_baseline(race)))
        vec_push(&finalists, candidate_as_run(winners->best));
    double round_seconds = race_run_seconds(race);
    vec_foreach (finalist, &finalists)
        round_seconds += race_run_seconds(race) / speedup_of(race, *finalist);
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
    return NULL;
}

// What assumes more has to gain more.
static void settle(const struct race *race, struct winners *winners)
{
    if (is_faster(race, winners->best, true) &&
        (!is_faster(race, winners->portable, true) ||
         merit(race, winners->best) > merit(race, winners->portable)))
        winners->portable = winners->best;
    if (!is_faster(race, winners->portable, true))
        winners->portable = NULL;
    if (!is_faster(race, winners->best, false) ||
        (winners->portable &&
         speedup_of(race, winners->best) < LEAST_GAIN * speedup_of(race, winners->portable)))
        winners->best = winners->portable;
}

static void note_untried(struct search *search)
{
    struct scratch *scratch = search->race->project->scratch;
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    text_add_list(&names, &search->untried, 6);
    if (names.count && !launcher_is_interrupted(scratch->launcher))
        strset_printf(&scratch->notes, "There was no time for %s. Raise --budget to try more.",
                      strbuf_text(&names));
    vec_deinit(&search->untried);
}

struct error *search_remedies(struct race *race, double spare_seconds, struct winners *winners)
{
    struct search search = { race, .remedies = race->project->remedies };
    double run = race_run_seconds(race);
    double free = fmax(seconds_free(&search) - spare_seconds, 0);
    double final = spare_seconds + fmin(RESERVED_ROUNDS * 3 * run, MOST_FINAL_SHARE * free);
    search.reserve = final;
    double screening = SCREEN_SHARE * fmax(seconds_free(&search), 0);
    search.reserve += seconds_free(&search) - screening;
    double rounds = screening / (run * (double)MAX(search.remedies->count, 1));
    search.rounds = (unsigned)fmax(1, fmin(rounds, MOST_SCREEN_ROUNDS));
    struct error *error = screen(&search);
    note_untried(&search);
    TRY(error);

    search.reserve = final;
    search.rounds = (unsigned)fmax(2, fmin(seconds_free(&search) / (20 * run), MOST_SCREEN_ROUNDS));
    bool has_both = find_leader(race, true, false) != find_leader(race, false, false);
    TRY(refine(search, true, has_both ? 0.4 : 0.7, &winners->portable));
    TRY(refine(search, false, 1, &winners->best));
    TRY(confirm(race, spare_seconds, winners));
    settle(race, winners);
    return NULL;
}

struct error *search_each(struct race *race, bool is_together, double spare_seconds,
                          struct winners *winners)
{
    const struct remedy_vec *remedies = race->project->remedies;
    AUTO_VEC struct u64_vec sets = { 0 };
    AUTO_VEC struct candidate_vec entered = { 0 };
    vec_foreach (remedy, remedies) {
        remedy_set set = remedies_merge(remedies, remedy->with, remedy_bit(remedies, remedy));
        if (is_together && sets.count)
            sets.items[0] |= set;
        else
            vec_push(&sets, set);
    }
    TRY(race_enter(race, &sets, &entered));
    struct race_rules rules = { race_baseline(race), SCREEN_ROUNDS,
                                .most_rounds = MOST_SCREEN_ROUNDS };
    if (race->is_users)
        rules = (struct race_rules){ rules.reference, VERDICT_ROUNDS, MOST_VERDICT_ROUNDS, true,
                                     spare_seconds };
    TRY(race_run(race, &entered, &rules));
    *winners = search_leaders(race);

    size_t faster = 0;
    vec_foreach (candidate, &entered) {
        faster += is_faster(race, *candidate, false);
        (*candidate)->is_fresh = race->is_users;
    }
    if (!race->is_users)
        *winners =
            (struct winners){ find_leader(race, false, false), find_leader(race, true, false) };
    if (faster > 1 || !race->is_users)
        TRY(confirm(race, spare_seconds, winners));
    settle(race, winners);
    return NULL;
}
