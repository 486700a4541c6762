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

static bool is_in_family(const struct burden *burden, const struct library_family *family)
{
    return !burden->is_explained && burden->family && burden->family->advice == family->advice;
}

struct source {
    uint64_t key;
    double time;
};

// For each compiled function, the suspect that allocates most in it or below it.
static struct source *find_sources(const struct evidence *evidence, struct suspects *suspects)
{
    const struct run *run = evidence->run;
    struct source *sources = new_array(struct source, run->functions.count);
    vec_foreach (burden, &evidence->burdens) {
        if (!burden->family || !burden->family->allocates)
            continue;
        struct place place = evidence_place(evidence, burden->own_stack);
        const struct suspect *suspect = suspect_map_find(&suspects->all, key_of(evidence, &place));
        for (uint32_t id = burden->own_stack; suspect && id; id = run->stacks.items[id].caller) {
            struct source *source = &sources[run_stack_frame(run, id)->function];
            if (suspect->time > source->time)
                *source = (struct source){ suspect->key, suspect->time };
        }
    }
    return sources;
}

// A function that frees but does not allocate is freeing what its callees gave it.
static void gather_freeing(struct evidence *evidence, const struct library_family *family,
                           struct suspects *suspects)
{
    AUTO_FREE struct source *sources = find_sources(evidence, suspects);
    vec_foreach (burden, &evidence->burdens) {
        if (!is_in_family(burden, family))
            continue;
        struct place place = evidence_place(evidence, burden->own_stack);
        uint64_t key = key_of(evidence, &place);
        if (!suspect_map_find(&suspects->all, key) && sources[place.function].key)
            key = sources[place.function].key;
        suspects_add(suspects, key, burden, place, WEIGHT_OF_FREEING);
        burden->is_explained = true;
    }
}

// A block that is not allocated need not be filled either.
static void gather_filling(struct evidence *evidence, struct suspects *suspects)
{
    vec_foreach (burden, &evidence->burdens) {
        if (burden->is_explained || !burden->family || !burden->family->copies)
            continue;
        struct place place = evidence_place(evidence, burden->own_stack);
        const struct suspect *suspect = suspect_map_find(&suspects->all, key_of(evidence, &place));
        if (suspect && place.line && place.line == suspect->place.line &&
            suspect->time >= LEAST_SHARE * evidence->time) {
            suspects_add(suspects, suspect->key, burden, place, 0);
            burden->is_explained = true;
        }
    }
}

static void gather(struct evidence *evidence, const struct library_family *family,
                   struct suspects *suspects)
{
    vec_foreach (burden, &evidence->burdens) {
        if (!is_in_family(burden, family) || burden->family->frees)
            continue;
        struct place place = evidence_place(evidence, burden->own_stack);
        suspects_add(suspects, key_of(evidence, &place), burden, place, 1);
        burden->is_explained = true;
    }
    if (is_allocation(family)) {
        gather_freeing(evidence, family, suspects);
        gather_filling(evidence, suspects);
    }
    suspects_pick(suspects, evidence);
}

// What the caller spends on passing arguments and saving registers around its costliest call.
static double calling_time(struct evidence *evidence, const struct suspect *suspect)
{
    const struct stored_code *code = evidence_code(evidence, suspect->place.function);
    uint64_t call = evidence->run->frames.items[suspect->place.frame].address;
    uint32_t block = code ? x86_cfg_block_at(code->cfg, call) : X86_NONE;
    if (block == X86_NONE)
        return 0;
    struct effort effort = effort_of_block(evidence, code, &code->cfg->blocks.items[block]);
    return MIN((effort.time - effort.dividing) * (1 - effort.work / effort.all), suspect->time);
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
    AUTO(suspects_deinit) struct suspects suspects = { 0 };
    gather(evidence, family, &suspects);
    vec_foreach (suspect, &suspects.notable) {
        const char *cause = is_allocation(family) ? "allocation" : family->cause ?: "call";
        double inside = suspect->time;
        double calling = calling_time(evidence, suspect);
        suspect->time += calling;
        struct finding *finding = advice_add(advice, evidence, cause, suspect);
        int name_length = (int)strcspn(suspect->callee, "@");
        advice_explain(advice, finding, "%s spends %.2f s in %.*s%s.", finding->function, inside,
                       name_length, suspect->callee,
                       is_allocation(family) ? ", the rest of the allocator, and filling new blocks"
                                             : "");
        if (calling >= 0.005)
            advice_explain(advice, finding, "Making the calls takes about %.2f s more (modelled).",
                           calling);
        if (is_allocation(family))
            explain_blocks(evidence->run, advice, finding, suspect->place);
        finding->advice = family->advice;
        finding_bound_gain(finding, evidence, suspect);
    }
}

static void report_families(struct evidence *evidence, struct advice *advice, bool allocations)
{
    vec_foreach (burden, &evidence->burdens) {
        if (burden->family && !burden->is_explained && is_allocation(burden->family) == allocations)
            report_family(evidence, advice, burden->family);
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
