#include "analyze/query/tally.h"

#include "base/text.h"

// A long run has millions of cells, so this many look-ups wait for memory together.
#define MOST_PENDING 64

static bool is_inner(const struct key *key)
{
    return key->needs && !(key->needs & ~(unsigned)NEEDS_PLACE);
}

const struct tally_key *tally_find_key(const struct tally *tally, const char *title)
{
    vec_foreach (key, &tally->keys) {
        if (strcasecmp(key->title, title) == 0)
            return key;
    }
    return NULL;
}

static struct error *add_key(struct tally *tally, const char *text, const char *title)
{
    struct key *key;
    TRY(key_table_find(&tally->key_table, text, &key));
    if (tally_find_key(tally, title ?: key->name))
        return NULL;
    if (key->brings)
        TRY(add_key(tally, key->brings, NULL));
    if (tally->keys.count == MOST_KEYS)
        return error_usage("group by at most %d keys", MOST_KEYS);
    struct tuples *tuples = is_inner(key) ? &tally->inner : &tally->outer;
    *(is_inner(key) ? &tally->inner_needs : &tally->outer_needs) |= key->needs;
    vec_push(&tally->keys,
             (struct tally_key){ key, title ?: key->name, is_inner(key), title, tuples->width++ });
    return NULL;
}

static struct error *add_keys(struct tally *tally, const char *list)
{
    AUTO_VEC struct string_vec items = { 0 };
    TRY(split_list(list, &tally->key_table.arena, &items));
    vec_foreach (item, &items)
        TRY(add_key(tally, *item, NULL));

    // Scripts should not have to take a loop's name apart.
    if (tally_find_key(tally, "loop") && !tally_find_key(tally, "file")) {
        TRY(add_key(tally, "loop_file", "file"));
        TRY(add_key(tally, "loop_line", "line"));
    }
    return NULL;
}

static struct error *add_filter(struct tally *tally, const char *where, bool filters_places)
{
    if (!where)
        return NULL;
    if (!where[strspn(where, " ")])
        return error_usage("--where needs a condition, such as \"function = 'main'\"");
    struct key *filter;
    TRY(key_table_find(&tally->key_table, where, &filter));
    if (filters_places && is_inner(filter) && tally->inner.width) {
        vec_push(&tally->place_filters, filter);
        tally->inner_needs |= filter->needs;
    } else {
        vec_push(&tally->filters, filter);
        tally->outer_needs |= filter->needs;
    }
    return NULL;
}

static struct error *apply_filters(struct tally *tally, const struct key_vec *filters,
                                   const struct subject *subject, bool *is_kept)
{
    *is_kept = false;
    vec_foreach (filter, filters) {
        struct value value;
        TRY(key_table_evaluate(&tally->key_table, *filter, subject, &value));
        if (value.type == VALUE_TEXT) {
            return error_usage("--where needs a condition, and '%s' is text. Compare it with = "
                               "or glob",
                               (*filter)->name);
        }
        if (value_number(value) == 0)
            return NULL;
    }
    *is_kept = true;
    return NULL;
}

// The subject's inner or outer tuple, or NO_TUPLE if a filter on that side leaves it out.
static struct error *find_tuple(struct tally *tally, const struct subject *subject, bool inner,
                                uint32_t *number)
{
    *number = NO_TUPLE;
    bool is_kept;
    TRY(apply_filters(tally, inner ? &tally->place_filters : &tally->filters, subject, &is_kept));
    if (!is_kept)
        return NULL;
    struct value values[MOST_KEYS];
    vec_foreach (key, &tally->keys) {
        if (key->is_inner == inner)
            TRY(key_table_evaluate(&tally->key_table, key->key, subject, &values[key->position]));
    }
    *number = tuples_add(inner ? &tally->inner : &tally->outer, values);
    return NULL;
}

static void add_amount(const struct tally *tally, struct sums *sums, size_t row,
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

static struct subject subject_of(const struct tally *tally, const struct run_total *cost,
                                 const struct run_sample *sample)
{
    const struct run *run = tally->run;
    const struct run_context *context = &run->contexts.items[cost->context];
    struct subject subject = { run, .context = context, .metric = cost->metric, .sample = sample };
    if (tally->outer_needs & NEEDS_PLACE)
        subject.place = place_of_frame(run, run->stacks.items[context->stack].frame);
    return subject;
}

static void charge_pending(struct tally *tally)
{
    vec_foreach (charge, &tally->pending)
        add_amount(tally, &tally->sums, cell_map_position(&tally->cells, charge->cell),
                   &charge->cost);
    tally->pending.count = 0;
}

static void charge_cell(struct tally *tally, struct tally_cell cell, const struct run_total *cost)
{
    hash_index_prefetch(&tally->cells.index, &cell, sizeof cell);
    vec_push(&tally->pending, (struct tally_charge){ cell, *cost });
    if (tally->pending.count == MOST_PENDING)
        charge_pending(tally);
}

static struct error *add_cost(struct tally *tally, const struct run_total *cost,
                              const struct run_sample *sample)
{
    struct subject subject = subject_of(tally, cost, sample);
    struct tally_cell cell = { .stack = subject.context->stack };
    TRY(find_tuple(tally, &subject, false, &cell.outer));
    if (cell.outer == NO_TUPLE)
        return NULL;
    if (tally->keeps_stacks)
        charge_cell(tally, cell, cost);
    else
        add_amount(tally, &tally->sums, cell.outer, cost);
    return NULL;
}

static struct error *add_sample(void *tally, const struct run_sample *sample)
{
    struct run_total cost = { sample->context, sample->metric, !sample->is_from_clock,
                              sample->amount };
    return add_cost(tally, &cost, sample);
}

static struct error *add_costs(struct tally *tally)
{
    bool needs_samples = tally->outer_needs & NEEDS_SAMPLE;
    const struct run_sample no_sample = { RUN_UNKNOWN, .cpu = RUN_UNKNOWN, .addr = RUN_UNKNOWN };
    sums_row(&tally->whole, 0);
    run_foreach (total, &tally->run->totals) {
        add_amount(tally, &tally->whole, 0, total);
        if (!needs_samples)
            TRY(add_cost(tally, total, NULL));
        else if (!tally->run->metrics.items[total->metric].is_sampled)
            TRY(add_cost(tally, total, &no_sample));
    }
    return needs_samples ? run_scan_samples(tally->run, add_sample, tally) : NULL;
}

struct filtered_scan {
    struct tally *tally;
    run_sample_visitor *visit;
    void *context;
};

static struct error *visit_if_kept(void *context, const struct run_sample *sample)
{
    const struct filtered_scan *scan = context;
    struct run_total cost = { sample->context, .metric = sample->metric };
    struct subject subject = subject_of(scan->tally, &cost, sample);
    bool is_kept;
    TRY(apply_filters(scan->tally, &scan->tally->filters, &subject, &is_kept));
    return is_kept ? scan->visit(scan->context, sample) : NULL;
}

struct error *tally_scan(struct tally *tally, run_sample_visitor *visit, void *context)
{
    struct filtered_scan scan = { tally, visit, context };
    run_foreach (total, &tally->run->totals) {
        struct run_sample cost = {
            RUN_UNKNOWN,        total->context,      total->metric,
            .cpu = RUN_UNKNOWN, .addr = RUN_UNKNOWN, .amount = total->amount
        };
        if (!tally->run->metrics.items[total->metric].is_sampled)
            TRY(visit_if_kept(&scan, &cost));
    }
    return run_scan_samples(tally->run, visit_if_kept, &scan);
}

// Through inlined calls if a key tells those apart, or else through the enclosing loops.
static bool step_out(const struct tally *tally, struct place *place)
{
    if (tally->inner_needs & NEEDS_LINE)
        return place_step_out(tally->run, place);
    place->loop = tally->run->loops.items[place->loop].parent;
    return tally->inner_needs & NEEDS_LOOP && place->loop;
}

static struct error *trace_path(struct tally *tally, uint32_t frame)
{
    struct tally_path *path = &tally->paths[frame];
    path->first = (uint32_t)tally->path_items.count;
    struct subject subject = { tally->run, .place = place_of_frame(tally->run, frame) };
    do {
        uint32_t tuple;
        TRY(find_tuple(tally, &subject, true, &tuple));
        if (!path->count || tuple != *vec_last(&tally->path_items)) {
            vec_push(&tally->path_items, tuple);
            path->count++;
        }
    } while (step_out(tally, &subject.place));
    return NULL;
}

static bool keeps_functions_whole(const struct tally *tally)
{
    static const char *const whole[] = { "function", "full_name", "module", "process",
                                         "pid",      "rank",      "run" };
    vec_foreach (key, &tally->keys) {
        if (!text_matches_any(key->key->name, whole, ARRAY_SIZE(whole)))
            return false;
    }
    return !((tally->inner_needs | tally->outer_needs) & (NEEDS_LINE | NEEDS_LOOP | NEEDS_SAMPLE));
}

static void add_loss_slots(struct tally *tally)
{
    tally->why = new_object(struct why);
    why_init(tally->why, tally->run);
    tally->time_metric = run_find_metric(tally->run, "time");
    tally->sums.width = tally->whole.width += LOSS_SLOT_COUNT;
}

struct error *tally_init(struct tally *tally, const struct run *run,
                         const struct settings *settings, const struct tally_options *options)
{
    *tally = (struct tally){ .run = run };
    key_table_init(&tally->key_table, run, settings);
    if (options->counts_kinds)
        TRY(run_kinds_init(&tally->kinds, run));
    tally->sums.width = tally->whole.width = run->metrics.count + tally->kinds.count;
    if (options->by)
        TRY(add_keys(tally, options->by));
    TRY(add_filter(tally, options->where, options->filters_places));
    TRY(add_filter(tally, options->also_where, options->filters_places));
    tally->keeps_stacks = options->keeps_stacks || tally->inner.width;
    if (options->wants_losses && run->replays.count > 1 && keeps_functions_whole(tally))
        add_loss_slots(tally);
    TRY(add_costs(tally));
    charge_pending(tally);
    hash_index_deinit(&tally->outer.index);
    hash_index_deinit(&tally->cells.index);

    tally->paths = new_array(struct tally_path, run->frames.count);
    for (size_t id = 1; tally->inner.width && id < run->stacks.count; id++) {
        if (!tally->paths[run->stacks.items[id].frame].count)
            TRY(trace_path(tally, run->stacks.items[id].frame));
    }
    return NULL;
}

void tally_deinit(struct tally *tally)
{
    key_table_deinit(&tally->key_table);
    run_kinds_deinit(&tally->kinds);
    vec_deinit(&tally->keys);
    vec_deinit(&tally->filters);
    vec_deinit(&tally->place_filters);
    tuples_deinit(&tally->inner);
    tuples_deinit(&tally->outer);
    cell_map_deinit(&tally->cells);
    vec_deinit(&tally->sums);
    vec_deinit(&tally->whole);
    vec_deinit(&tally->pending);
    vec_deinit(&tally->path_items);
    free(tally->paths);
    if (tally->why)
        why_deinit(tally->why);
    free(tally->why);
}

void tally_add_columns(const struct tally *tally, bool has_depth, struct table *table)
{
    const struct tally_key *full_name = tally_find_key(tally, "full_name"); // says all of the name
    vec_foreach (key, &tally->keys) {
        if (has_depth && key->is_inner && key->position == 0)
            table_add_column(table, (struct column){ .name = "depth", .kind = COLUMN_DEPTH });
        struct column column = { key->title, key->key->kind, .is_detail = key->is_detail,
                                 .is_optional = key->key->is_optional };
        if (key == full_name)
            column.heading = "function";
        column.is_detail |= full_name && text_equal(key->title, "function");
        table_add_column(table, column);
    }
}

struct value *tally_fill_keys(const struct tally *tally, uint32_t outer, uint32_t inner, int depth,
                              struct table *table, struct value *row)
{
    vec_foreach (key, &tally->keys) {
        if (depth >= 0 && key->is_inner && key->position == 0)
            *row++ = value_integer(depth);
        const struct value *tuple =
            key->is_inner ? tuples_at(&tally->inner, inner) : tuples_at(&tally->outer, outer);
        *row++ = table ? table_keep(table, tuple[key->position]) : tuple[key->position];
    }
    return row;
}
