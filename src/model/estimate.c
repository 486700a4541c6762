#include "model/estimate.h"

#include <math.h>

#include "base/granules.h"
#include "model/priced.h"

// Bounds this close are one and the same, as far as the measurements can tell.
#define TIE 1.02
// Cycles of arithmetic that one cycle of storing can get in the way of.
#define MOST_READS_A_STORE 2

const char *model_bound_name(enum model_bound bound)
{
    static const char *const names[] = { "front-end", "ports", "divider", "dependency" };
    return names[bound];
}

static bool leaves_line(const struct priced_path *priced, const struct model_insn *insn)
{
    uint64_t last_byte = insn->address + insn->length - 1 + !insn->is_taken;
    return !priced->is_rewritten && priced->core->line_crossing > 0 &&
           insn->address / LINE_BYTES != last_byte / LINE_BYTES;
}

// What the run that ends at `last` takes beyond its first cycle. It may begin an iteration earlier.
static double long_run_cycles(const struct priced_path *priced, size_t last)
{
    if (priced->core->fetch_width <= 0 || priced->is_rewritten)
        return 0;
    const struct model_insn_vec *insns = &priced->path->insns;
    int length = 0;
    size_t at = last;
    do {
        length += priced->insns[at].cost.slots > 0;
        at = (at ?: insns->count) - 1;
    } while (!insns->items[at].is_taken && !leaves_line(priced, &insns->items[at]));
    if (insns->items[last].is_taken && leaves_line(priced, &insns->items[last]))
        length--; // the branch comes with the next line
    return fmax(ceil(length / priced->core->fetch_width) - 1, 0);
}

// Fetching goes by runs of instructions that end at a taken branch or at the end of a cache line.
double priced_fetch_cycles(const struct priced_path *priced)
{
    double cycles = 0;
    const struct model_insn_vec *insns = &priced->path->insns;
    for (size_t i = 0; i < insns->count; i++) {
        const struct model_insn *insn = &insns->items[i];
        if (insn->is_taken)
            cycles += priced->core->taken_branch / (insn->is_exit ? priced->unroll : 1);
        if (leaves_line(priced, insn))
            cycles += priced->core->line_crossing;
        if (insn->is_taken || leaves_line(priced, insn))
            cycles += long_run_cycles(priced, i);
    }
    return cycles;
}

static double front_end_cycles(const struct priced_path *priced, double slots)
{
    double issue = slots / priced->core->issue_width;
    if (priced->core->issue_rounding > 0)
        issue = ceil(issue * priced->unroll / TIE) / priced->unroll;
    return fmax(issue, priced_fetch_cycles(priced));
}

// A unit that no probe saturates may be any form's alone, so only like forms add up on it.
static double other_pressure(const struct priced_path *priced)
{
    const struct model_insn_vec *insns = &priced->path->insns;
    double most = 0;
    for (size_t i = 0; i < insns->count; i++) {
        double sum = 0;
        for (size_t j = i; j < insns->count && priced->insns[i].cost.units[UNIT_OTHER] > 0; j++) {
            if (insns->items[j].mnemonic == insns->items[i].mnemonic)
                sum += priced->insns[j].cost.units[UNIT_OTHER];
        }
        most = fmax(most, sum);
    }
    return most;
}

static void add_up(const struct priced_path *priced, struct model_estimate *estimate)
{
    for (uint32_t i = 0; i < priced->path->insns.count; i++) {
        const struct form_cost *cost = &priced->insns[i].cost;
        estimate->slots += cost->slots;
        for (size_t unit = 0; unit < UNIT_COUNT; unit++)
            estimate->pressure[unit] += cost->units[unit];
        estimate->is_noisy |= cost->is_noisy;
        if (priced->insns[i].is_unknown)
            vec_push(&estimate->unknown, i);
    }
    estimate->pressure[UNIT_OTHER] = other_pressure(priced);
    // Arithmetic has only its share here; the stores that it holds up make the rest.
    double stores = estimate->pressure[UNIT_VECTOR_STORE];
    double *reads = &estimate->pressure[UNIT_REGISTER_READ];
    *reads = *reads > 0 ? stores + fmin(*reads, MOST_READS_A_STORE * stores) : 0;
}

static void bound_by_units(struct model_estimate *estimate)
{
    const double *pressure = estimate->pressure;
    for (enum cost_unit unit = 0; unit < UNIT_COUNT; unit++) {
        enum model_bound bound = cost_unit_is_divider(unit) ? MODEL_DIVIDER : MODEL_PORTS;
        estimate->bounds[bound] = fmax(estimate->bounds[bound], pressure[unit]);
        if (bound == MODEL_PORTS && pressure[unit] > TIE * pressure[estimate->busiest])
            estimate->busiest = unit;
    }
}

// In a tie, the divider is named before a chain, as it would hold up independent iterations too.
// Loop control is a chain in every loop, and is named last.
static void choose_bound(const struct priced_path *priced, struct model_estimate *estimate)
{
    bool is_control = true;
    vec_foreach (link, &estimate->chain)
        is_control &= priced->path->insns.items[link->insn].role == MODEL_ROLE_CONTROL;
    array_foreach (bound, estimate->bounds)
        estimate->cycles = fmax(estimate->cycles, *bound);

    static const enum model_bound order[] = { MODEL_DIVIDER, MODEL_PORTS, MODEL_DEPENDENCY,
                                              MODEL_FRONT_END };
    estimate->bound = MODEL_DEPENDENCY;
    array_foreach (bound, order) {
        if (estimate->bounds[*bound] * TIE >= estimate->cycles &&
            !(*bound == MODEL_DEPENDENCY && is_control)) {
            estimate->bound = *bound;
            return;
        }
    }
}

void priced_estimate(const struct priced_path *priced, struct model_estimate *estimate)
{
    *estimate = (struct model_estimate){ .is_noisy = priced->core->is_noisy };
    add_up(priced, estimate);
    if (priced->core->issue_width <= 0) {
        estimate->cycles = NAN;
        array_foreach (bound, estimate->bounds)
            *bound = NAN;
        return;
    }
    bound_by_units(estimate);
    estimate->bounds[MODEL_FRONT_END] = front_end_cycles(priced, estimate->slots);
    estimate->bounds[MODEL_DEPENDENCY] = priced_find_chain(priced, estimate);
    choose_bound(priced, estimate);
}

void model_estimate_init(struct model_estimate *estimate, const struct model_path *path,
                         const struct cost_table *costs)
{
    AUTO(priced_path_deinit) struct priced_path priced;
    priced_path_init(&priced, path, costs);
    priced_estimate(&priced, estimate);
}

void model_estimate_deinit(struct model_estimate *estimate)
{
    vec_deinit(&estimate->chain);
    vec_deinit(&estimate->unknown);
}

double model_next_bound(const struct model_estimate *estimate, enum model_bound *next)
{
    enum model_bound best = estimate->bound == MODEL_FRONT_END ? MODEL_PORTS : MODEL_FRONT_END;
    for (enum model_bound bound = 0; bound < MODEL_BOUND_COUNT; bound++) {
        if (bound != estimate->bound && estimate->bounds[bound] > estimate->bounds[best])
            best = bound;
    }
    if (next)
        *next = best;
    return estimate->bounds[best];
}
