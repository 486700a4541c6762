// Takes a run's costs through a tally's filters, and adds them up.
#include "analyze/query/tally.h"

// The cells of one round of tally_stream(), which fit in the processor's caches.
#define CELLS_IN_ROUND 65536

static const struct run_sample no_sample = { RUN_UNKNOWN, .cpu = RUN_UNKNOWN, .addr = RUN_UNKNOWN };

void tally_add_cost(const struct tally *tally, struct sums *sums, size_t row,
                    const struct run_total *cost)
{
    int64_t *sum = sums_row(sums, row);
    sum[0] += cost->samples;
    sum[cost->metric] += cost->amount;
    if (tally->why)
        losses_add(tally->why, tally->time_metric, cost, sum + tally->run->metrics.count);
    if (tally->kinds.count) {
        const struct run *run = tally->run;
        uint32_t part = run_id(&run->parts, run_part_of_row(run, RUN_CONTEXTS, cost->context));
        sum[sums->width - tally->kinds.count + tally->kinds.of_part.items[part]]++;
    }
}

static struct error *begin_unfolding(struct tally *tally, bool has_stacks)
{
    tally->unfolding = new_object(struct unfolding);
    return unfolding_init(tally->unfolding, tally->run, has_stacks);
}

struct error *tally_unfold(struct tally *tally)
{
    if (!tally->run->is_folded)
        return NULL;
    TRY(begin_unfolding(tally, true));
    tally->stacks = tally->unfolding->stacks.items;
    tally->stack_count = tally->unfolding->stacks.count;
    return NULL;
}

// Samples and stacks are not in a folded run, whether or not its callers are wanted.
static struct error *unfold_for_keys(struct tally *tally)
{
    if (!tally->run->is_folded || tally->unfolding ||
        !(tally->outer_needs & (NEEDS_SAMPLE | NEEDS_STACK)))
        return NULL;
    return begin_unfolding(tally, tally->outer_needs & NEEDS_STACK);
}

// A subject is made once and then moved, since it is large and costs come in millions.
static void move_subject(struct subject *subject, uint32_t context, uint32_t metric,
                         const struct run_sample *sample)
{
    subject->context = &subject->run->contexts.items[context];
    subject->stack = subject->context->stack;
    subject->metric = metric;
    subject->sample = sample;
}

struct charger {
    struct tally *tally;
    charge_visitor *visit;
    void *context;
    struct subject subject;
    size_t count;
    struct tally_charge batch[TALLY_BATCH];
};

static void deliver(struct charger *charger)
{
    charger->visit(charger->context, charger->batch, charger->count);
    charger->count = 0;
}

static inline struct error *charge(struct charger *charger, uint32_t stack,
                                   const struct run_total *cost)
{
    uint32_t outer = 0;
    if (charger->tally->outer.width || charger->tally->filters.count)
        TRY(tally_find_tuple(charger->tally, &charger->subject, false, &outer));
    charger->batch[charger->count] = (struct tally_charge){ { stack, outer }, *cost };
    charger->count += outer != NO_TUPLE;
    if (charger->count == TALLY_BATCH)
        deliver(charger);
    return NULL;
}

static struct error *charge_cost(struct charger *charger, const struct run_total *cost,
                                 const struct run_sample *sample)
{
    move_subject(&charger->subject, cost->context, cost->metric, sample);
    return charge(charger, charger->subject.stack, cost);
}

static struct error *charge_sample(void *charger, const struct run_sample *sample)
{
    struct run_total cost = { sample->context, sample->metric, !sample->is_from_clock,
                              sample->amount };
    return charge_cost(charger, &cost, sample);
}

static struct error *charge_loaded(struct charger *charger)
{
    const struct run *run = charger->tally->run;
    bool needs_samples = charger->tally->outer_needs & NEEDS_SAMPLE;
    run_foreach (total, &run->totals) {
        if (!needs_samples || !run->metrics.items[total->metric].is_sampled)
            TRY(charge_cost(charger, total, needs_samples ? &no_sample : NULL));
    }
    return needs_samples ? run_scan_samples(run, charge_sample, charger) : NULL;
}

// As in a whole run, a key that needs samples sees a sampled metric in those alone.
static struct error *charge_unfolded(void *context, const struct unfolded_cost *costs, size_t count)
{
    struct charger *charger = context;
    const struct tally *tally = charger->tally;
    struct subject *subject = &charger->subject;
    subject->stacks = tally->unfolding->stacks.items;
    for (const struct unfolded_cost *at = costs; at < costs + count; at++) {
        if (!at->sample && tally->outer_needs & NEEDS_SAMPLE &&
            tally->run->metrics.items[at->cost.metric].is_sampled)
            continue;
        move_subject(subject, at->cost.context, at->cost.metric, at->sample ?: &no_sample);
        uint32_t stack = tally->stacks == subject->stacks ? at->stack : subject->stack;
        subject->stack = at->stack;
        TRY(charge(charger, stack, &at->cost));
    }
    return NULL;
}

struct error *tally_charges(struct tally *tally, charge_visitor *visit, void *context)
{
    TRY(unfold_for_keys(tally));
    struct charger charger = { tally, visit, context,
                               .subject = key_table_subject(&tally->key_table) };
    TRY(tally->unfolding ? unfolding_scan(tally->unfolding, tally->outer_needs & NEEDS_SAMPLE,
                                          charge_unfolded, &charger)
                         : charge_loaded(&charger));
    deliver(&charger);
    return NULL;
}

static void add_to_cells(void *context, const struct tally_charge *charges, size_t count)
{
    struct tally *tally = context;
    for (size_t i = 0; tally->keeps_stacks && i < count; i++)
        hash_index_prefetch(&tally->cells.index, &charges[i].cell, sizeof charges[i].cell);
    for (const struct tally_charge *at = charges; at < charges + count; at++) {
        uint32_t cell =
            tally->keeps_stacks ? cell_map_position(&tally->cells, at->cell) : at->cell.outer;
        tally_add_cost(tally, &tally->sums, cell, &at->cost);
    }
}

struct error *tally_add_up(struct tally *tally)
{
    TRY(tally_charges(tally, add_to_cells, tally));
    hash_index_deinit(&tally->outer.index);
    hash_index_deinit(&tally->cells.index);
    return NULL;
}

struct stream {
    struct tally *tally;
    share_visitor *visit;
    void *context;
};

static void end_round(const struct stream *stream)
{
    struct tally *tally = stream->tally;
    struct cell_map *cells = &tally->cells;
    for (size_t first = 0; first < cells->count; first += TALLY_BATCH) {
        struct tally_share shares[TALLY_BATCH];
        size_t count = MIN(cells->count - first, TALLY_BATCH);
        for (size_t i = 0; i < count; i++) {
            shares[i] = (struct tally_share){ cells->items[first + i].key,
                                              sums_row(&tally->sums, first + i) };
        }
        stream->visit(stream->context, shares, count);
    }
    cells->count = tally->sums.count = cells->index.count = 0;
    if (cells->index.slots)
        memset(cells->index.slots, 0, (cells->index.mask + 1) * sizeof *cells->index.slots);
}

static void add_to_round(void *context, const struct tally_charge *charges, size_t count)
{
    const struct stream *stream = context;
    add_to_cells(stream->tally, charges, count);
    if (stream->tally->cells.count >= CELLS_IN_ROUND)
        end_round(stream);
}

struct error *tally_stream(struct tally *tally, share_visitor *visit, void *context)
{
    struct stream stream = { tally, visit, context };
    TRY(tally_charges(tally, add_to_round, &stream));
    end_round(&stream);
    return NULL;
}

void tally_prefetch(const struct tally *tally, const struct tally_share *shares, size_t count)
{
    uint32_t stacks[TALLY_BATCH];
    for (size_t i = 0; i < count; i++)
        stacks[i] = shares[i].cell.stack;
    stacks_prefetch(tally->stacks, stacks, count);
}

struct filtered_scan {
    struct tally *tally;
    run_sample_visitor *visit;
    void *context;
};

static struct error *visit_if_kept(void *context, const struct run_sample *sample)
{
    const struct filtered_scan *scan = context;
    struct subject subject = key_table_subject(&scan->tally->key_table);
    move_subject(&subject, sample->context, sample->metric, sample);
    bool is_kept;
    TRY(tally_apply_filters(scan->tally, &scan->tally->filters, &subject, &is_kept));
    return is_kept ? scan->visit(scan->context, sample) : NULL;
}

struct error *tally_scan(struct tally *tally, run_sample_visitor *visit, void *context)
{
    struct filtered_scan scan = { tally, visit, context };
    run_foreach (total, &tally->run->totals) {
        struct run_sample cost = no_sample;
        cost.context = total->context;
        cost.metric = total->metric;
        cost.amount = total->amount;
        if (!tally->run->metrics.items[total->metric].is_sampled)
            TRY(visit_if_kept(&scan, &cost));
    }
    return run_scan_samples(tally->run, visit_if_kept, &scan);
}
