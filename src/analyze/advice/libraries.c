// `allocation` and `call`: time in libraries, by the function that the user called. One proposal
// for each family of functions that a caller can often avoid, and for each other function that is
// hot.
#include "analyze/advice/remedies.h"

#define MOSTLY 0.5

MAP_TYPE(proposal_map, const void *, struct proposal *);

static bool is_allocation(const struct cost_row *row)
{
    return row->family && (row->family->allocates || row->family->frees);
}

// What the allocator has the kernel do goes with it. Other kernel time has remedies of its own.
static bool is_library_work(const struct facts *facts, const struct cost_row *row, bool is_kept)
{
    if (is_allocation(row))
        return facts->evidence->activities[row->context].role == ROLE_WORK &&
               !(is_kept && row_is_work_in(facts, row, STATE_FAULT));
    return row->callee && row_is_work_in(facts, row, STATE_USER) &&
           (row->family || !row_is_in_own_module(facts->run, row));
}

static struct proposal *proposal_for(const struct facts *facts, const struct cost_row *row,
                                     struct proposal_map *found, struct proposals *proposals)
{
    const struct library_family *family = row->family;
    struct proposal **proposal =
        proposal_map_get(found, family ? family->advice : row->callee, NULL);
    if (*proposal)
        return *proposal;
    const char *cause = is_allocation(row)        ? "allocation"
                        : family && family->cause ? family->cause
                                                  : "call";
    *proposal = proposal_add(proposals, facts, cause, family ? ODDS_LIKELY : ODDS_OPEN);
    (*proposal)->advice = family
                              ? family->advice
                              : "Call it less often: keep results that recur, or give it more to "
                                "do in each call. Or look for a faster library.";
    return *proposal;
}

// A block that is not allocated need not be filled either.
static void take_filling(const struct facts *facts, struct proposal *proposal)
{
    facts_foreach_row(row, facts)
    {
        if (!row->family || !row->family->copies)
            continue;
        struct place place = evidence_place(facts->evidence, row->own_stack);
        struct place_key key = { place_function_name(facts->run, &place), place.file, place.line };
        const struct place_time *allocating = place_times_find(&proposal->places, key);
        if (place.line && allocating && allocating->time >= HOT_SHARE / 2 * facts->evidence->time)
            proposal_claim(proposal, row);
    }
}

static void say_blocks(struct proposal *proposal)
{
    const struct run *run = proposal->facts->run;
    double blocks = 0, bytes = 0;
    bool is_estimate = false;
    run_foreach (use, &run->heap_uses) {
        const struct run_object *site = &run->objects.items[use->object];
        if (site->line && site->file == proposal->place.file &&
            site->line == proposal->place.line) {
            blocks += (double)use->blocks;
            bytes += (double)use->bytes;
            is_estimate |= use->is_estimate;
        }
    }
    if (blocks > 0)
        say(proposal, "This line allocates %.0f blocks of %.0f bytes on average%s.", blocks,
            bytes / blocks, is_estimate ? " (estimated)" : "");
}

// The costliest of the rows at the proposal's own place.
static const struct cost_row *leading_row(const struct proposal *proposal)
{
    const struct cost_row *leading = NULL;
    vec_foreach (position, &proposal->rows) {
        const struct cost_row *row = facts_row(proposal->facts, *position);
        struct place place = evidence_place(proposal->facts->evidence, row->own_stack);
        if (place.function == proposal->place.function && place.line == proposal->place.line &&
            (!leading || row->time > leading->time))
            leading = row;
    }
    return leading;
}

// A comparison is often the first to touch its data, and pays for the caller's miss.
static void blame_memory(struct proposal *proposal, const struct cost_row *row)
{
    const struct facts *facts = proposal->facts;
    const struct why_code *callee =
        why_of_function(&facts->why, row_frame(facts->run, row)->function);
    if (!row->family || !row->family->compares || !callee ||
        callee->split.basis != BASIS_MEASURED || !(callee->split.parts[WHY_MEMORY] > MOSTLY))
        return;
    say(proposal, "%.0f%% of that is spent waiting for the data to come from memory (measured).",
        100 * callee->split.parts[WHY_MEMORY]);
    proposal->cause = "latency";
    proposal->odds = ODDS_OPEN;
    proposal->forecast = forecast_at_best(1 - callee->split.parts[WHY_MEMORY]);
    proposal->advice =
        "Keep the first few bytes of each item beside the pointer to it, and look at "
        "those first; or call __builtin_prefetch on an item well before the call.";
}

static void describe(const struct facts *facts, struct proposal *proposal)
{
    proposal_settle(proposal);
    const struct cost_row *row = leading_row(proposal);
    int length = (int)strcspn(row->callee, "@");
    if (is_allocation(row)) {
        take_filling(facts, proposal);
        say(proposal,
            "The program spends %.2f s getting memory and giving it back, in %.*s and the "
            "rest of the allocator.",
            proposal->time, length, row->callee);
        say_blocks(proposal);
    } else {
        say(proposal, "The program spends %.2f s in its calls of %.*s%s.", proposal->time, length,
            row->callee, row->family && proposal->places.count > 1 ? " and functions like it" : "");
        blame_memory(proposal, row);
    }
    if (row->family && row->family->flags && !strstr(row->callee, "ZGV")) {
        proposal->flags =
            flags_lacking(facts, proposal->place.function, flags_named(row->family->flags));
        if (proposal->flags)
            proposal->advice = words(facts, "%s %s", proposal->advice, row->family->with_flags);
    }
}

void avoid_library_calls(struct facts *facts, struct proposals *proposals)
{
    AUTO(proposal_map_deinit) struct proposal_map found = { 0 };
    bool is_kept = keeps_its_memory(facts->run);
    facts_foreach_row(row, facts)
    {
        if (is_library_work(facts, row, is_kept) && !(row->family && row->family->frees))
            proposal_claim(proposal_for(facts, row, &found, proposals), row);
    }
    // Freeing is part of the cost, but the place to change is where the memory is allocated.
    facts_foreach_row(row, facts)
    {
        if (!is_library_work(facts, row, is_kept) || !row->family || !row->family->frees)
            continue;
        struct proposal *proposal = proposal_for(facts, row, &found, proposals);
        (proposal->places.count ? proposal_take : proposal_claim)(proposal, row);
    }
    vec_foreach (entry, &found) {
        describe(facts, entry->value);
        entry->value->is_dropped =
            entry->value->odds == ODDS_OPEN && proposal_share(entry->value) < HOT_SHARE;
    }
}
