#include "runtime/models/branch.h"

#include "runtime/models/drain.h"

#define COUNTER_LIMIT 3
#define TARGET_HISTORY_BITS 4

static const uint8_t history_lengths[PREDICTOR_TABLES] = { 0, 5, 12, 28, 64, 128 };

// Where one branch, with the present history, falls in each table.
struct lookup {
    struct guess *guesses[PREDICTOR_TABLES];
    uint16_t tags[PREDICTOR_TABLES];
    uint32_t matches; // a bit for each table
};

ALWAYS_INLINE uint64_t recent_history(unsigned __int128 history, uint32_t length)
{
    if (length > 64)
        return (uint64_t)history ^ scramble((uint64_t)(history >> 64) << (128 - length));
    return length < 64 ? (uint64_t)history & (((uint64_t)1 << length) - 1) : (uint64_t)history;
}

ALWAYS_INLINE void look_up(struct guess_tables *tables, unsigned __int128 history, uint32_t site,
                           struct lookup *lookup)
{
    uint64_t branch = scramble(site);
    lookup->matches = 1;
#pragma GCC unroll 8
    for (uint32_t i = 0; i < PREDICTOR_TABLES; i++) {
        uint64_t hash = scramble(branch ^ recent_history(history, history_lengths[i]));
        lookup->guesses[i] = &tables->tables[i][hash >> (64 - PREDICTOR_INDEX_BITS)];
        lookup->tags[i] = (uint16_t)(hash >> 32 | 1);
        lookup->matches |= (uint32_t)(lookup->guesses[i]->tag == lookup->tags[i]) << i;
    }
}

static uint32_t longest(uint32_t matches)
{
    return 31 - (uint32_t)__builtin_clz(matches | 1);
}

static void count_up(uint8_t *counter)
{
    *counter = (uint8_t)(*counter + (*counter < COUNTER_LIMIT));
}

static void train(struct guess *guess, uint32_t outcome)
{
    if (guess->outcome == outcome)
        count_up(&guess->confidence);
    else if (guess->confidence)
        guess->confidence--;
    else
        guess->outcome = outcome;
}

// Entries that stand in the way grow less useful, so that none stays for ever.
static void allocate_after(const struct lookup *lookup, uint32_t provider, uint32_t outcome)
{
    for (uint32_t i = provider + 1; i < PREDICTOR_TABLES; i++) {
        if (!lookup->guesses[i]->usefulness) {
            *lookup->guesses[i] = (struct guess){ .outcome = outcome, .tag = lookup->tags[i] };
            return;
        }
        lookup->guesses[i]->usefulness--;
    }
}

static bool mispredicts(struct guess_tables *tables, unsigned __int128 history, uint32_t site,
                        uint32_t outcome)
{
    struct lookup lookup;
    look_up(tables, history, site, &lookup);
    uint32_t provider = longest(lookup.matches);
    struct guess *best = lookup.guesses[provider];
    struct guess *second = lookup.guesses[longest(lookup.matches & ~(1u << provider))];

    // An entry that has yet to be right may have been made by noise.
    bool is_proven = best->confidence || best->usefulness;
    uint32_t predicted = is_proven ? best->outcome : second->outcome;
    if (best->outcome != outcome)
        allocate_after(&lookup, provider, outcome);
    if (best->outcome == outcome && second->outcome != outcome)
        count_up(&best->usefulness);
    else if (best->outcome != outcome && second->outcome == outcome && best->usefulness)
        best->usefulness--;
    if (!is_proven && second != best)
        train(second, outcome);
    train(best, outcome);
    return predicted != outcome;
}

bool branch_mispredicts(struct predictor *predictor, uint64_t target, uint32_t tag)
{
    unsigned __int128 history = predictor->history;
    if (!(tag & TRACE_INDIRECT)) {
        predictor->history = history << 1 | (tag & TRACE_TAKEN);
        return mispredicts(&predictor->directions, history, trace_site(tag), tag & TRACE_TAKEN);
    }
    // Only the offset in its page enters the history, since that is the same in every run.
    uint64_t footprint = scramble(target & 0xfff) >> (64 - 2 * TARGET_HISTORY_BITS);
    predictor->history = history << TARGET_HISTORY_BITS ^ footprint;
    uint32_t outcome = (uint32_t)(scramble(target) >> 32);
    return mispredicts(&predictor->targets, history, trace_site(tag), outcome);
}

// Moves the accesses to the front of the trace. Gives the number of branches.
static uint32_t take_branches(struct drain *drain, struct branch_list *branches)
{
    uint32_t total = drain->count;
    uint32_t count = 0;
    for (uint32_t i = 0; i < total; i++) {
        uint64_t address = drain->addresses[i];
        uint32_t tag = drain->tags[i];
        drain->addresses[i - count] = branches->addresses[count] = address;
        drain->tags[i - count] = branches->tags[count] = tag;
        count += (tag & TRACE_BRANCH) != 0;
    }
    drain->count = total - count;
    return count;
}

void drain_branches(struct drain *drain)
{
    struct predictor *predictor = state_part(drain->thread, drain->thread->predictor_offset);
    const struct branch_list *branches = &predictor->branches;
    uint32_t count = take_branches(drain, &predictor->branches);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t payer = branches->tags[i];
        if (payer & TRACE_PAYER && ++i == count)
            break;
        if (branch_mispredicts(predictor, branches->addresses[i], branches->tags[i]))
            drain_counters(drain, payer)[SITE_MISPREDICTIONS]++;
    }
    streaks_follow(&predictor->streaks, branches->tags, count, drain->thread->is_muted);
}
