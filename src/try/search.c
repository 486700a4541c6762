#include "try/search.h"

#include <math.h>

#include "base/text.h"
#include "try/rebuild.h"
#include "try/step_command.h"

// So many candidates are built side by side, and share each run of the one that they are to beat.
#define BATCH 4

#define SCREEN_ROUNDS 2
#define MOST_SCREEN_ROUNDS 8
#define RESERVED_ROUNDS 12
#define MOST_REFINING_ROUNDS 16
#define REFINING_RUNS 15 // about so many candidates meet in combining and pruning
#define MOST_COMBINING_BATCHES 4
#define MOST_RUNNERS_UP 2
#define MOST_GIVEN_ROUNDS 500

// Of the time that is left as each stage begins.
#define MOST_FINAL_SHARE 0.3
#define SCREEN_SHARE 0.55
#define COMBINE_SHARE 0.5

// After such a gain something else limits the program, so what did nothing before may help now.
#define TELLING_GAIN 1.2

struct search {
    struct race *race;
    const struct remedy_vec *remedies;
    double reserve;   // seconds that the present stage must leave
    bool is_portable; // only such candidates may win
    unsigned rounds;  // the most for each comparison
};

// A set, and how much reason there is to try it.
struct prospect {
    remedy_set set;
    double gain; // that it has shown, or 0
    double promise;
};

VEC_TYPE(prospect_vec, struct prospect);

static int by_prospect(const void *left, const void *right)
{
    const struct prospect *a = left;
    const struct prospect *b = right;
    return COMPARE(b->gain, a->gain) ?: COMPARE(b->promise, a->promise) ?: COMPARE(a->set, b->set);
}

static double seconds_free(const struct search *search)
{
    return scratch_seconds_left(search->race->project->scratch) - search->reserve;
}

static remedy_set with_partners(const struct remedy_vec *remedies, const struct remedy *remedy)
{
    return remedies_merge(remedies, remedy->with, remedy_bit(remedies, remedy));
}

static bool is_only_a_fallback(const struct search *search, const struct remedy *remedy)
{
    vec_foreach (other, search->remedies) {
        if (other->if_differs & remedy_bit(search->remedies, remedy))
            return true;
    }
    return false;
}

// The set with what may restore its output. None can, if another flag in it changes the arithmetic.
static remedy_set with_fallbacks(const struct search *search, remedy_set set)
{
    remedy_set fallbacks = 0;
    remedy_foreach (remedy, search->remedies, set) {
        if (remedy->assumes && !remedy->if_differs && !remedy->is_edit && remedy->flags.count)
            return set;
        fallbacks |= remedy->if_differs;
    }
    return set | fallbacks;
}

// In seconds, to build a set and to run it against `reference`.
static double cost_of(const struct search *search, remedy_set set,
                      const struct candidate *reference)
{
    const struct race *race = search->race;
    bool is_global = false;
    double builds = remedies_for_build(search->remedies, set) != 0;
    double runs = MIN(search->rounds, SCREEN_ROUNDS + 1);
    remedy_foreach (remedy, search->remedies, set) {
        is_global |= remedy->is_global;
        builds += remedy->is_guided;
        runs += 2 * remedy->is_guided;
    }
    vec_foreach (variant, &race->project->variants)
        builds *= (*variant)->remedies != remedies_for_build(search->remedies, set);
    return builds * project_build_seconds(race->project, is_global) +
           runs * race_run_seconds(race) / fmax(race_speedup(race, reference), 1);
}

static struct error *race_against(struct search *search, const struct candidate_vec *candidates,
                                  struct candidate *reference)
{
    struct race_rules rules = { reference, MIN(search->rounds, SCREEN_ROUNDS), search->rounds,
                                .spare_seconds = search->reserve };
    return race_run(search->race, candidates, &rules);
}

// Appends a candidate for each set, and one more for each that gains but needs its fallbacks.
static struct error *compare(struct search *search, const struct u64_vec *sets,
                             struct candidate *reference, struct candidate_vec *entered)
{
    TRY(race_enter(search->race, sets, entered));
    TRY(race_against(search, entered, reference));
    AUTO_VEC struct u64_vec mended = { 0 };
    vec_foreach (entry, entered) {
        remedy_set set = with_fallbacks(search, (*entry)->remedies);
        if (candidate_as_run(*entry)->match.output != TRY_OUTPUT_SAME &&
            candidate_against(*entry, reference).speedup > LEAST_GAIN &&
            !race_find(search->race, set))
            vec_push(&mended, set);
    }
    AUTO_VEC struct candidate_vec more = { 0 };
    TRY(race_enter(search->race, &mended, &more));
    vec_foreach (entry, &more)
        vec_push(entered, *entry);
    return race_against(search, &more, reference);
}

// The first of the prospects that are new, and that there is time for. The very first is always.
static void fill_batch(const struct search *search, const struct prospect_vec *prospects,
                       const struct candidate *reference, struct u64_vec *batch)
{
    double left = seconds_free(search);
    vec_foreach (prospect, prospects) {
        remedy_set set = project_effective(search->race->project, prospect->set);
        double cost = cost_of(search, set, reference);
        bool is_new = !race_find(search->race, set);
        vec_foreach (queued, batch)
            is_new &= *queued != set;
        bool is_first = !batch->count && search->race->candidates.count == 1;
        if (is_new && batch->count < BATCH && (cost <= left || is_first)) {
            vec_push(batch, set);
            left -= cost;
        }
    }
}

static struct error *screen(struct search *search)
{
    struct candidate *baseline = race_baseline(search->race);
    AUTO_VEC struct prospect_vec prospects = { 0 };
    vec_foreach (remedy, search->remedies) {
        if (!is_only_a_fallback(search, remedy))
            vec_push(&prospects, (struct prospect){ with_partners(search->remedies, remedy),
                                                    .promise = remedy->promise });
    }
    vec_sort(&prospects, by_prospect);
    for (;;) {
        AUTO_VEC struct u64_vec batch = { 0 };
        AUTO_VEC struct candidate_vec entered = { 0 };
        fill_batch(search, &prospects, baseline, &batch);
        TRY(compare(search, &batch, baseline, &entered));
        if (!batch.count)
            return NULL;
    }
}

// What a candidate gains over the best of those that are a part of it and of the leader.
static double added_gain(const struct search *search, const struct candidate *candidate,
                         remedy_set leader)
{
    double shared = 1;
    vec_foreach (part, &search->race->candidates) {
        if (!((*part)->remedies & ~(candidate->remedies & leader)))
            shared = fmax(shared, race_speedup(search->race, *part));
    }
    return race_speedup(search->race, candidate) / shared;
}

// Adds the leader with this remedy, unless what is known of the remedy speaks against it.
static void add_prospect(const struct search *search, const struct remedy *remedy,
                         const struct candidate *leader, struct prospect_vec *prospects)
{
    const struct race *race = search->race;
    remedy_set set = with_partners(search->remedies, remedy);
    const struct candidate *alone =
        race_find(race, with_fallbacks(search, set)) ?: race_find(race, set);
    double gain = alone ? added_gain(search, alone, leader->remedies) : 0;
    bool has_chance = !alone || gain > PART_GAIN || race_speedup(race, leader) > TELLING_GAIN;
    if (!has_chance || (search->is_portable && race_assumes(race, set)) ||
        (alone && !race_may_win(race, alone, search->is_portable)))
        return;
    set = remedies_merge(search->remedies, leader->remedies, alone ? alone->remedies : set);
    vec_push(prospects, (struct prospect){ set, gain > PART_GAIN ? gain : 0, remedy->promise });
}

// Adds one remedy at a time to the leader, for as long as that gains.
static struct error *combine(struct search *search, struct candidate **leader)
{
    for (unsigned count = 0; count < MOST_COMBINING_BATCHES; count++) {
        struct candidate *former = *leader;
        AUTO_VEC struct prospect_vec prospects = { 0 };
        vec_foreach (remedy, search->remedies) {
            if (!is_only_a_fallback(search, remedy))
                add_prospect(search, remedy, former, &prospects);
        }
        vec_sort(&prospects, by_prospect);
        AUTO_VEC struct u64_vec batch = { 0 };
        AUTO_VEC struct candidate_vec entered = { 0 };
        fill_batch(search, &prospects, former, &batch);
        TRY(compare(search, &batch, former, &entered));
        vec_foreach (entry, &entered) {
            if (race_may_win(search->race, *entry, search->is_portable) &&
                race_beats(search->race, *entry, former) &&
                candidate_against(*entry, former).speedup >
                    candidate_against(*leader, former).speedup)
                *leader = *entry;
        }
    }
    return NULL;
}

static struct error *try_without(struct search *search, const struct remedy *part,
                                 struct candidate **leader)
{
    struct race *race = search->race;
    remedy_set rest = (*leader)->remedies & ~remedy_bit(search->remedies, part);
    rest = project_effective(race->project, rest);
    if (rest && cost_of(search, rest, *leader) <= seconds_free(search)) {
        AUTO_VEC struct candidate_vec entered = { 0 };
        TRY(race_enter(race, &(struct u64_vec){ &rest, .count = 1 }, &entered));
        TRY(race_against(search, &(struct candidate_vec){ leader, .count = 1 }, entered.items[0]));
    }
    struct candidate *smaller = rest ? race_find(race, rest) : NULL;
    if (smaller && race_may_win(race, smaller, search->is_portable) &&
        race_may_replace(race, smaller, *leader))
        *leader = smaller;
    return NULL;
}

// The parts that assume something go first.
static struct error *prune(struct search *search, struct candidate **leader)
{
    for (int pass = 0; pass < 2; pass++) {
        remedy_foreach (remedy, search->remedies, (*leader)->remedies) {
            if ((remedy->assumes != NULL) == (pass == 0))
                TRY(try_without(search, remedy, leader));
        }
    }
    return NULL;
}

// Spends up to `share` of the free time on the best candidate of a kind. One that is `pruned`
// already is not pruned again.
static struct error *refine(struct search search, double share, const struct candidate *pruned,
                            struct candidate **leader)
{
    double seconds = share * fmax(seconds_free(&search), 0);
    double reserve = search.reserve + seconds_free(&search) - seconds;
    *leader = race_leader(search.race, search.is_portable);
    if (!*leader)
        return NULL;
    search.reserve = reserve + (1 - COMBINE_SHARE) * seconds;
    TRY(combine(&search, leader));
    search.reserve = reserve;
    return *leader == pruned ? NULL : prune(&search, leader);
}

static void note_untried(const struct search *search)
{
    struct scratch *scratch = search->race->project->scratch;
    remedy_set tried = 0;
    vec_foreach (entry, &search->race->candidates)
        tried |= (*entry)->remedies;
    AUTO_VEC struct string_vec untried = { 0 };
    remedy_foreach (remedy, search->remedies, ~tried) {
        remedy_set bit = remedy_bit(search->remedies, remedy);
        if (!is_only_a_fallback(search, remedy))
            vec_push(&untried, remedies_describe(search->remedies, bit, &scratch->arena));
    }
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    text_add_list(&names, &untried, 6);
    if (names.count && !launcher_is_interrupted(scratch->launcher))
        strset_printf(&scratch->notes, "There was no time for %s. Raise --budget to try more.",
                      strbuf_text(&names));
}

// If the winners do not hold up, the next in line get their turn.
static struct error *confirm(struct race *race, double spare_seconds, struct winners *winners)
{
    TRY(race_confirm(race, spare_seconds, winners));
    for (unsigned turn = 0; turn < MOST_RUNNERS_UP && !winners->best; turn++) {
        struct candidate *next = race_winners(race).best ?: race_leader(race, false);
        double left = scratch_seconds_left(race->project->scratch) - spare_seconds;
        if (!next || candidate_as_run(next)->is_fresh ||
            left < 2 * VERDICT_ROUNDS * race_run_seconds(race))
            break;
        winners->best = next;
        TRY(race_confirm(race, spare_seconds, winners));
    }
    return NULL;
}

static unsigned clamp_rounds(double rounds, unsigned least, unsigned most)
{
    return (unsigned)fmax(least, fmin(rounds, most));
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
    // Most candidates are settled in half of the rounds that they may have.
    search.rounds = clamp_rounds(2 * screening / run / (double)MAX(search.remedies->count, 1), 1,
                                 MOST_SCREEN_ROUNDS);
    TRY(screen(&search));
    // With nothing to combine, the rest of the time goes to more remedies.
    search.reserve = final;
    if (!race_leader(race, false))
        TRY(screen(&search));

    search.rounds =
        clamp_rounds(seconds_free(&search) / (REFINING_RUNS * run), 2, MOST_REFINING_ROUNDS);
    bool has_both = race_leader(race, true) != race_leader(race, false);
    search.is_portable = true;
    TRY(refine(search, has_both ? 0.4 : 0.6, NULL, &winners->portable));
    search.is_portable = false;
    TRY(refine(search, 1, winners->portable, &winners->best));
    note_untried(&search);
    return confirm(race, spare_seconds, winners);
}

static struct error *enter_each(struct race *race, bool is_together, struct candidate_vec *entered)
{
    const struct remedy_vec *remedies = race->project->remedies;
    AUTO_VEC struct u64_vec sets = { 0 };
    vec_foreach (remedy, remedies) {
        if (is_together && sets.count)
            sets.items[0] |= with_partners(remedies, remedy);
        else
            vec_push(&sets, with_partners(remedies, remedy));
    }
    return race_enter(race, &sets, entered);
}

struct error *search_all(struct race *race, struct winners *winners)
{
    AUTO_VEC struct candidate_vec entered = { 0 };
    TRY(enter_each(race, false, &entered));
    struct race_rules rules = { race_baseline(race), SCREEN_ROUNDS + 1,
                                .most_rounds = MOST_SCREEN_ROUNDS };
    TRY(race_run(race, &entered, &rules));
    *winners = (struct winners){ race_leader(race, false), race_leader(race, true) };
    return confirm(race, 0, winners);
}

struct error *search_given(struct race *race, bool is_together, double spare_seconds,
                           struct winners *winners)
{
    AUTO_VEC struct candidate_vec entered = { 0 };
    TRY(enter_each(race, is_together, &entered));
    struct race_rules rules = { race_baseline(race), VERDICT_ROUNDS, MOST_GIVEN_ROUNDS, true,
                                spare_seconds };
    TRY(race_run(race, &entered, &rules));
    *winners = race_winners(race);

    size_t rivals = 0;
    vec_foreach (entry, &entered) {
        rivals += race_may_win(race, *entry, false) &&
                  candidate_against(*entry, race_baseline(race)).verdict == TRY_FASTER;
        candidate_as_run(*entry)->is_fresh = true;
    }
    if (rivals > 1)
        return race_confirm(race, spare_seconds, winners);
    race_settle(race, winners);
    return NULL;
}
