// `allocation` and `call`: time in library functions that their caller can avoid. One finding for
// each of the user's functions and each kind of library function.
#include "analyze/advice/effort.h"
#include "analyze/advice/rule.h"

// Freeing is part of the cost, but the place to change is where the memory is allocated.
#define WEIGHT_OF_FREEING 0.01

static bool is_allocation(const struct library_family *family)
{
    return family->allocates || family->frees;
}

// Tells the user's functions apart, inlined ones too: the run interns their names.
static uint64_t key_of(const struct evidence *evidence, const struct place *place)
{
    return (uintptr_t)place_function_name(evidence->run, place);
}

static bool is_in_family(const struct cost_row *cost_row, const struct library_family *family)
{
    return !cost_row->is_explained && cost_row->family &&
           cost_row->family->advice == family->advice;
}

struct source {
    uint64_t key;
    double time;
};

// For each compiled function, the hot spot that allocates most in it or below it.
static struct source *find_sources(const struct evidence *evidence, struct hot_spots *hot_spots)
{
    const struct run *run = evidence->run;
    struct source *sources = new_array(struct source, run->functions.count);
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (!cost_row->family || !cost_row->family->allocates)
            continue;
        struct place place = evidence_place(evidence, cost_row->own_stack);
        const struct hot_spot *hot_spot =
            hot_spot_map_find(&hot_spots->all, key_of(evidence, &place));
        for (uint32_t id = cost_row->own_stack; hot_spot && id; id = run->stacks.items[id].caller) {
            struct source *source = &sources[run_stack_frame(run, id)->function];
            if (hot_spot->time > source->time)
                *source = (struct source){ hot_spot->key, hot_spot->time };
        }
    }
    return sources;
}

// A function that frees but does not allocate is freeing what its callees gave it.
static void gather_freeing(struct evidence *evidence, const struct library_family *family,
                           struct hot_spots *hot_spots)
{
    AUTO_FREE struct source *sources = find_sources(evidence, hot_spots);
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (!is_in_family(cost_row, family))
            continue;
        struct place place = evidence_place(evidence, cost_row->own_stack);
        uint64_t key = key_of(evidence, &place);
        if (!hot_spot_map_find(&hot_spots->all, key) && sources[place.function].key)
            key = sources[place.function].key;
        hot_spots_add(hot_spots, key, cost_row, place, WEIGHT_OF_FREEING);
        cost_row->is_explained = true;
    }
}

// A block that is not allocated need not be filled either.
static void gather_filling(struct evidence *evidence, struct hot_spots *hot_spots)
{
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (cost_row->is_explained || !cost_row->family || !cost_row->family->copies)
            continue;
        struct place place = evidence_place(evidence, cost_row->own_stack);
        const struct hot_spot *hot_spot =
            hot_spot_map_find(&hot_spots->all, key_of(evidence, &place));
        if (hot_spot && place.line && place.line == hot_spot->place.line &&
            hot_spot->time >= LEAST_SHARE * evidence->time) {
            hot_spots_add(hot_spots, hot_spot->key, cost_row, place, 0);
            cost_row->is_explained = true;
        }
    }
}

static void gather(struct evidence *evidence, const struct library_family *family,
                   struct hot_spots *hot_spots)
{
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (!is_in_family(cost_row, family) || cost_row->family->frees)
            continue;
        struct place place = evidence_place(evidence, cost_row->own_stack);
        hot_spots_add(hot_spots, key_of(evidence, &place), cost_row, place, 1);
        cost_row->is_explained = true;
    }
    if (is_allocation(family)) {
        gather_freeing(evidence, family, hot_spots);
        gather_filling(evidence, hot_spots);
    }
    hot_spots_pick(hot_spots, evidence);
}

// What the caller spends on passing arguments and saving registers around its costliest call.
static double calling_time(struct evidence *evidence, const struct hot_spot *hot_spot)
{
    const struct stored_code *code = evidence_code(evidence, hot_spot->place.function);
    uint64_t call = evidence->run->frames.items[hot_spot->place.frame].address;
    uint32_t block = code ? x86_cfg_block_at(code->cfg, call) : X86_NONE;
    if (block == X86_NONE)
        return 0;
    struct effort effort = effort_of_block(evidence, code, &code->cfg->blocks.items[block]);
    return MIN((effort.time - effort.dividing) * (1 - effort.work / effort.all), hot_spot->time);
}

static void explain_blocks(const struct run *run, struct advice *advice, struct finding *finding,
                           struct place place)
{
    double blocks = 0;
    double bytes = 0;
    bool is_estimate = false;
    run_foreach (use, &run->heap_uses) {
        const struct run_object *site = &run->objects.items[use->object];
        if (place.line && site->file == place.file && site->line == place.line) {
            blocks += (double)use->blocks;
            bytes += (double)use->bytes;
            is_estimate |= use->is_estimate;
        }
    }
    if (blocks > 0)
        advice_explain(advice, finding,
                       "This line allocates %.0f blocks of %.0f bytes on average%s.", blocks,
                       bytes / blocks, is_estimate ? " (estimated)" : "");
}

static void report_family(struct evidence *evidence, struct advice *advice,
                          const struct library_family *family)
{
    AUTO(hot_spots_deinit) struct hot_spots hot_spots = { 0 };
    gather(evidence, family, &hot_spots);
    vec_foreach (hot_spot, &hot_spots.notable) {
        const char *cause = is_allocation(family) ? "allocation" : family->cause ?: "call";
        double inside = hot_spot->time;
        double calling = calling_time(evidence, hot_spot);
        hot_spot->time += calling;
        struct finding *finding = advice_add(advice, evidence, cause, hot_spot);
        int name_length = (int)strcspn(hot_spot->callee, "@");
        advice_explain(advice, finding, "%s spends %.2f s in %.*s%s.", finding->function, inside,
                       name_length, hot_spot->callee,
                       is_allocation(family) ? ", the rest of the allocator, and filling new blocks"
                                             : "");
        if (calling >= 0.005)
            advice_explain(advice, finding, "Making the calls takes about %.2f s more (modelled).",
                           calling);
        if (is_allocation(family))
            explain_blocks(evidence->run, advice, finding, hot_spot->place);
        finding->advice = family->advice;
        finding_bound_gain(finding, evidence, hot_spot);
    }
}

static void report_families(struct evidence *evidence, struct advice *advice, bool allocations)
{
    vec_foreach (cost_row, &evidence->cost_rows) {
        if (cost_row->family && !cost_row->is_explained &&
            is_allocation(cost_row->family) == allocations)
            report_family(evidence, advice, cost_row->family);
    }
}

void advise_allocation(struct evidence *evidence, struct advice *advice)
{
    report_families(evidence, advice, true);
}

void advise_library_calls(struct evidence *evidence, struct advice *advice)
{
    report_families(evidence, advice, false);
}
