#include "analyze/why/why.h"

#include <math.h>

#include "analyze/why/internal.h"
#include "base/text.h"

void split_sum_add(struct split_sum *sum, const double parts[WHY_PART_COUNT], double error,
                   double weight)
{
    sum->weight += weight;
    sum->variance += weight * error * weight * error;
    why_part_foreach (part)
        sum->parts[part] += weight * parts[part];
}

struct why_split split_sum_mean(const struct split_sum *sum, enum basis basis)
{
    double whole = 0;
    why_part_foreach (part)
        whole += sum->parts[part];
    if (!(whole > 0))
        return (struct why_split){ BASIS_NONE, { NAN, NAN, NAN, NAN }, NAN };
    struct why_split split = { basis, .error = sqrt(sum->variance) / sum->weight };
    why_part_foreach (part)
        split.parts[part] = sum->parts[part] / whole;
    return split;
}

struct why_code why_code_unknown(uint32_t function)
{
    return (struct why_code){
        .function = function,
        .split = split_sum_mean(&(struct split_sum){ 0 }, BASIS_NONE),
        .contention = NAN,
        .ipc = NAN,
        .core_ipc = NAN,
        .prefetch = { .share = NAN, .error = NAN },
        .l2 = { .share = NAN, .error = NAN },
    };
}

void why_code_deinit(struct why_code *code)
{
    vec_deinit(&code->sites);
}

struct why_code *why_enter(struct why *why, uint32_t function)
{
    if (!why->positions[function]) {
        vec_push(&why->functions, why_code_unknown(function));
        why->positions[function] = (uint32_t)why->functions.count;
    }
    return &why->functions.items[why->positions[function] - 1];
}

void why_offer_gain(struct why_code *code, struct why_gain gain, bool is_l2)
{
    struct why_gain *best = is_l2 ? &code->l2 : &code->prefetch;
    if (!best->frame || gain.share > best->share)
        *best = gain;
}

static int compare_functions(const void *left, const void *right)
{
    const struct why_code *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(a->function, b->function);
}

static int compare_sites(const void *left, const void *right)
{
    const struct why_site *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(a->frame, b->frame) ?: COMPARE(a->part, b->part);
}

static bool is_same_in_source(const struct run *run, const struct why_site *a,
                              const struct why_site *b)
{
    const struct run_frame *x = &run->frames.items[a->frame], *y = &run->frames.items[b->frame];
    const struct run_datum *p = &run->data.items[a->datum], *q = &run->data.items[b->datum];
    return a->part == b->part && x->line && x->line == y->line && x->file == y->file &&
           x->inlined == y->inlined && x->function == y->function && x->loop == y->loop &&
           p->object == q->object && text_equal(p->field ?: "", q->field ?: "");
}

// Unrolling copies an instruction. The costliest copy stands for them all.
static void merge_copies(const struct run *run, struct why_sites *sites)
{
    vec_sort(sites, compare_sites);
    size_t count = 0;
    vec_foreach (site, sites) {
        struct why_site *first = sites->items;
        while (first < sites->items + count && !is_same_in_source(run, first, site))
            first++;
        if (first == sites->items + count)
            sites->items[count++] = *site;
        else
            first->share += site->share;
    }
    sites->count = count;
    vec_sort(sites, compare_sites);
}

static int compare_gaps(const void *left, const void *right)
{
    const struct why_gap *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: strcmp(a->problem, b->problem);
}

void why_init(struct why *why, const struct run *run)
{
    *why = (struct why){
        .run = run,
        .seconds = NAN,
        .covered = NAN,
        .split = why_code_unknown(0).split,
        .pool.split = why_code_unknown(0).split,
        .positions = new_array(uint32_t, run->functions.count),
        .frame_shares = new_array(double, run->frames.count),
    };
    if (run->replays.count > 1 || run_has_time_samples(run))
        why_read_replays(why);
    else
        why_price_counts(why);

    vec_sort(&why->functions, compare_functions);
    vec_foreach (code, &why->functions) {
        why->positions[code->function] = (uint32_t)(code - why->functions.items) + 1;
        merge_copies(run, &code->sites);
    }
    vec_sort(&why->gaps, compare_gaps);
    if (why->gaps.count && !(why->covered > 0))
        why->problem = why->gaps.items[0].problem;
}

void why_deinit(struct why *why)
{
    vec_foreach (code, &why->functions)
        why_code_deinit(code);
    vec_deinit(&why->functions);
    vec_deinit(&why->gaps);
    vec_deinit(&why->gains);
    free(why->positions);
    free(why->frame_shares);
}

const struct why_code *why_of_function(const struct why *why, uint32_t function)
{
    uint32_t position = why->positions[function];
    return position ? &why->functions.items[position - 1] : NULL;
}

bool why_gain_is_clear(const struct why_gain *gain)
{
    return gain->frame && gain->share > 0 && !(gain->share < 2 * gain->error);
}

double why_speedup(const struct why_code *code, double share)
{
    return 1 / (1 - code->share * share);
}

const char *why_part_name(enum why_part part)
{
    static const char *const names[] = { "memory", "branches", "fetch", "core" };
    return names[part];
}
