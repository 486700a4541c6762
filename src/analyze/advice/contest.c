// Decides which proposal each second of the run belongs to.
#include "analyze/advice/flags.h"
#include "analyze/advice/verdict.h"
#include "base/text.h"

// Below these, a finding would be noise or not worth the reading.
#define LEAST_SHARE 0.05
#define LEAST_SAMPLES 10
#define LEAST_SAVING 0.045

// Code that is unexplained ranks as if this much of its time could be saved.
#define UNEXPLAINED_WORTH 0.1

// Places whose savings are this close are equals, of which the first in the source is named. So
// that it is the same one in every run.
#define NEAR_TIE 0.75

static double worth(const struct proposal *proposal)
{
    if (!proposal->forecast.basis)
        return UNEXPLAINED_WORTH * proposal_share(proposal);
    double odds = proposal->odds;
    // A loop in a binary has no time, and its hints still need an order.
    if (!(proposal->time > 0))
        return odds * (1 - proposal->forecast.ratio) * 1e-9;
    return odds * proposal_saving(proposal, proposal->forecast.ratio);
}

static int by_worth(const void *left, const void *right)
{
    const struct proposal *a = *(const struct proposal *const *)left;
    const struct proposal *b = *(const struct proposal *const *)right;
    return COMPARE(worth(b), worth(a)) ?: COMPARE(b->time, a->time) ?: strcmp(a->cause, b->cause);
}

void proposals_rank(struct proposals *proposals)
{
    vec_sort(proposals, by_worth);
}

// One that finds most of its time taken is an alternative. Any other keeps what is left.
static void claim(struct proposal *proposal, struct proposal **owners)
{
    double all = 0, taken = 0, most = 0;
    struct proposal *rival = NULL;
    vec_foreach (position, &proposal->rows) {
        double time = facts_row(proposal->facts, *position)->time;
        all += time;
        taken += owners[*position] ? time : 0;
        if (owners[*position] && time > most) {
            most = time;
            rival = owners[*position];
        }
    }
    // The rows of a delay are only a part of what it is about.
    if (taken > fmax(all, proposal->time) / 2) {
        proposal->winner = rival;
        return;
    }
    if (!proposal->is_delay)
        proposal->time -= taken;
    vec_foreach (position, &proposal->rows)
        owners[*position] = owners[*position] ?: proposal;
}

static bool is_minor(const struct proposal *proposal)
{
    return proposal_share(proposal) < LEAST_SHARE;
}

static const struct run_function *function_of(const struct proposal *proposal)
{
    return &proposal->facts->run->functions.items[proposal->place.function];
}

// One change of flags serves a whole module. One edit serves every copy of a line, and a function's
// loops that are alike are mended at a sitting, as are many small ones.
static bool share_a_fix(const struct proposal *a, const struct proposal *b, bool is_a_minor)
{
    if (!a->remedy || !b->remedy || function_of(a)->module != function_of(b)->module ||
        (a->forecast.basis == BASIS_BOUND) != (b->forecast.basis == BASIS_BOUND))
        return false;
    if (!a->advice || !b->advice)
        return !a->advice && !b->advice &&
               !((a->flags ^ b->flags) & (FLAG_OPTIMIZE | FLAG_FAST_MATH));
    if (a->remedy != b->remedy || !text_equal(a->cause, b->cause) || a->odds != b->odds)
        return false;
    bool is_same_line =
        a->place.line && a->place.line == b->place.line && a->place.file == b->place.file;
    const struct run *run = a->facts->run;
    bool is_same_function =
        place_function_name(run, &a->place) == place_function_name(run, &b->place);
    return is_same_line || is_same_function || (is_a_minor && is_minor(b));
}

static void absorb(struct proposal *lead, struct proposal *other)
{
    double share = other->time / (lead->time + other->time);
    lead->first = forecast_blend(lead->first, other->then ? other->first : other->forecast, share);
    lead->forecast = forecast_blend(lead->forecast, other->forecast, share);
    lead->time += other->time;
    lead->flags |= other->flags;
    vec_foreach (entry, &other->places)
        place_times_add(&lead->places, lead->facts->run, entry->value);
    other->winner = lead;
    other->is_absorbed = true;
}

static struct proposal *choose_lead(const struct proposals *kin)
{
    struct proposal *lead = kin->items[0];
    double best = worth(lead);
    vec_foreach (item, kin) {
        const struct place *place = &(*item)->place;
        if (worth(*item) >= NEAR_TIE * best && place->file == lead->place.file &&
            place->line < lead->place.line)
            lead = *item;
    }
    return lead;
}

static void join_kin(struct proposals *proposals, size_t first)
{
    AUTO_VEC struct proposals kin = { 0 };
    const struct proposal *best = proposals->items[first];
    vec_push(&kin, proposals->items[first]);
    for (size_t i = first + 1; i < proposals->count; i++) {
        if (!proposals->items[i]->winner && share_a_fix(best, proposals->items[i], is_minor(best)))
            vec_push(&kin, proposals->items[i]);
    }
    struct proposal *lead = choose_lead(&kin);
    double own_time = lead->time;
    vec_foreach (item, &kin) {
        if (*item != lead)
            absorb(lead, *item);
    }
    bool is_spread = lead->places.count > 1 && own_time < NEAR_TIE * lead->time;
    if (!lead->advice && is_spread && !(lead->flags & FLAG_OPTIMIZE)) {
        lead->cause = "build";
        say(lead, "The same change of flags helps in %zu places.", lead->places.count);
    }
    lead->remedy = NULL;
}

static bool is_trifling(const struct proposal *proposal)
{
    const struct evidence *evidence = proposal->facts->evidence;
    if (proposal->is_delay)
        return false;
    return is_minor(proposal) ||
           proposal_share(proposal) * (double)evidence->samples < LEAST_SAMPLES ||
           evidence->samples < LEAST_SAMPLES_IN_RUN ||
           proposal_saving(proposal, proposal->forecast.ratio) < LEAST_SAVING;
}

void proposals_compete(struct proposals *proposals, struct proposal **owners, size_t row_count)
{
    proposals_rank(proposals);
    vec_foreach (item, proposals) {
        if (!(*item)->is_dropped)
            claim(*item, owners);
        if (!(*item)->places.count)
            place_times_add(&(*item)->places, (*item)->facts->run,
                            (struct place_time){ (*item)->place, (*item)->process, (*item)->cause,
                                                 (*item)->time });
    }
    for (size_t i = 0; i < proposals->count; i++) {
        if (!proposals->items[i]->winner && proposals->items[i]->remedy)
            join_kin(proposals, i);
    }
    vec_foreach (item, proposals)
        (*item)->is_dropped |= !(*item)->winner && is_trifling(*item);
    for (size_t i = 0; i < row_count; i++) {
        if (owners[i] && owners[i]->is_absorbed)
            owners[i] = owners[i]->winner;
        if (owners[i] && owners[i]->is_dropped)
            owners[i] = NULL;
    }
}
