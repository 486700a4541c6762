#include "analyze/query/tally.h"

#include "base/text.h"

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

struct error *tally_apply_filters(struct tally *tally, const struct key_vec *filters,
                                  struct subject *subject, bool *is_kept)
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

struct error *tally_find_tuple(struct tally *tally, struct subject *subject, bool inner,
                               uint32_t *number)
{
    *number = NO_TUPLE;
    bool is_kept;
    TRY(tally_apply_filters(tally, inner ? &tally->place_filters : &tally->filters, subject,
                            &is_kept));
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
    struct subject subject = key_table_subject(&tally->key_table);
    subject.place = place_of_frame(tally->run, frame);
    do {
        uint32_t tuple;
        TRY(tally_find_tuple(tally, &subject, true, &tuple));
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

// A folded run does not say which of its frames are on a stack.
static struct error *trace_paths(struct tally *tally)
{
    const struct run *run = tally->run;
    tally->paths = new_array(struct tally_path, run->frames.count);
    size_t count = run->is_folded ? run->frames.count : run->stacks.count;
    for (uint32_t id = 1; tally->inner.width && id < count; id++) {
        uint32_t frame = run->is_folded ? id : run->stacks.items[id].frame;
        if (!tally->paths[frame].count)
            TRY(trace_path(tally, frame));
    }
    tally->sole_inners = new_array(uint32_t, run->frames.count);
    for (size_t frame = 0; frame < run->frames.count; frame++) {
        struct tally_path path = tally->paths[frame];
        tally->sole_inners[frame] =
            path.count == 1 ? tally->path_items.items[path.first] : MANY_TUPLES;
    }
    return NULL;
}

struct error *tally_prepare(struct tally *tally, const struct run *run,
                            const struct settings *settings, const struct tally_options *options)
{
    *tally =
        (struct tally){ .run = run, .stacks = run->stacks.items, .stack_count = run->stacks.count };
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
    sums_row(&tally->whole, 0);
    run_foreach (total, &run->totals)
        tally_add_cost(tally, &tally->whole, 0, total);
    return trace_paths(tally);
}

struct error *tally_init(struct tally *tally, const struct run *run,
                         const struct settings *settings, const struct tally_options *options)
{
    TRY(tally_prepare(tally, run, settings, options));
    return tally_add_up(tally);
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
    vec_deinit(&tally->path_items);
    free(tally->paths);
    free(tally->sole_inners);
    if (tally->why)
        why_deinit(tally->why);
    free(tally->why);
    if (tally->unfolding)
        unfolding_deinit(tally->unfolding);
    free(tally->unfolding);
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
