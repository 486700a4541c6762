// `allocation` and `call`: time in library functions that their caller can avoid. One finding for
// each of the user's functions and each kind of library function.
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

static void gather(struct evidence *evidence, const struct library_family *family,
                   struct suspects *suspects)
{
    vec_foreach (burden, &evidence->burdens) {
        if (burden->is_explained || !burden->family || burden->family->advice != family->advice)
            continue;
        struct place place = evidence_place(evidence, burden->own_stack);
        double weight = burden->family->frees ? WEIGHT_OF_FREEING : 1;
        suspects_add(suspects, key_of(evidence, &place), burden, place, weight);
        burden->is_explained = true;
    }
    suspects_pick(suspects, evidence);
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
        const char *cause = is_allocation(family) ? "allocation" : "call";
        struct finding *finding = advice_add(advice, evidence, cause, suspect);
        int name_length = (int)strcspn(suspect->callee, "@");
        advice_explain(advice, finding, "%s spends %.2f s in %.*s%s.", finding->function,
                       suspect->time, name_length, suspect->callee,
                       is_allocation(family) ? " and the rest of the allocator" : "");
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
