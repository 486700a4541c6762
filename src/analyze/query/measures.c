#include "analyze/query/measures.h"

#include "analyze/query/formula.h"
#include "base/clock.h"
#include "base/suggest.h"
#include "base/text.h"
#include "run/states.h"

#define ALL_METRICS SIZE_MAX

static void add(struct measures *measures, struct measure measure)
{
    bool is_stored = !measure.formula && measure.slot < measures->kinds->holders.count;
    measure.whole_kinds = is_stored ? measures->kinds->holders.items[measure.slot] : UINT64_MAX;
    measure.some_kinds = is_stored ? measure.whole_kinds : 0;
    measure.column.name = strset_intern(&measures->strings, measure.column.name);
    vec_push(&measures->names, measure.column.name);
    vec_push(&measures->all, measure);
}

// A row's figure is that of the files which have its metrics. It is unknown if the row has nothing
// from those, or if a file has only some of them, which would put a 0 into the formula.
static bool is_known_in_row(const struct measures *measures, const struct measure *measure,
                            const int64_t *self, const int64_t *inclusive)
{
    uint64_t present = 0;
    for (size_t kind = 0; kind < measures->kinds->count; kind++) {
        size_t slot = measures->kinds_slot + kind;
        present |= (uint64_t)(self[slot] || inclusive[slot]) << kind;
    }
    return !present || (present & measure->whole_kinds &&
                        !(present & measure->some_kinds & ~measure->whole_kinds));
}

static struct value amount_of(const struct measures *measures, const struct measure *measure,
                              const int64_t *sums)
{
    if (measure->slot == ALL_METRICS) {
        int64_t count = 0;
        for (size_t slot = 1; slot < measures->width; slot++)
            count += sums[slot];
        return value_integer(count);
    }
    if (measure->base_slot && !sums[measure->base_slot])
        return (struct value){ 0 };
    if (measure->base_slot && measure->column.kind == COLUMN_NUMBER)
        return value_real((double)sums[measure->slot] / (double)sums[measure->base_slot]);
    if (measures->window_slot && !sums[measures->window_slot] &&
        measure->column.basis == BASIS_WINDOWED)
        return (struct value){ 0 };
    if (measure->column.kind == COLUMN_SECONDS)
        return value_real((double)sums[measure->slot] / (double)NS_PER_S);
    return value_integer(sums[measure->slot]);
}

// A simulation has up to forty metrics. These are the ones that text has room for.
static bool is_headline(const struct run *run, const struct run_metric *metric)
{
    static const char *const usual[] = { "Ir",    "D1m[rw]",      "DLm[rw]",      "B[ci]m",
                                         "calls", "dtlb2_misses", "invalidations" };
    static const char *const without_caches[] = { "Dr", "Dw" };
    if (metric->basis == BASIS_WINDOWED)
        return false;
    if (metric->basis != BASIS_SIMULATED || !run_find_metric(run, "Ir"))
        return true;
    return text_matches_any(metric->name, usual, ARRAY_SIZE(usual)) ||
           (!run_find_metric(run, "D1mr") &&
            text_matches_any(metric->name, without_caches, ARRAY_SIZE(without_caches)));
}

static void add_metric(struct measures *measures, const struct tally *tally, uint32_t id,
                       bool has_inclusive)
{
    const struct run_metric *metric = &tally->run->metrics.items[id];
    enum column_kind kind = text_equal(metric->unit, "ns") ? COLUMN_SECONDS : COLUMN_COUNT;
    struct measure measure = { { metric->name, kind, .basis = metric->basis }, .slot = id };
    measure.column.whole = value_number(amount_of(measures, &measure, tally->whole.items));
    measure.needs_events = metric->is_sampled && kind == COLUMN_COUNT;
    measure.needs_simulation = metric->basis == BASIS_SIMULATED;
    measure.column.is_detail = !is_headline(tally->run, metric);
    if (text_equal(metric->name, RUN_WAIT_TIME))
        measure.column.is_detail = !tally_find_key(tally, "state");
    add(measures, measure);
    if (has_inclusive && metric->has_callers) {
        AUTO_FREE char *name = xasprintf("total_%s", metric->name);
        measure.column.name = name;
        measure.column.is_detail |= text_equal(metric->name, RUN_WAIT_TIME);
        measure.column.is_detail |= !tally->keeps_stacks; // then it is the same as the self cost
        measure.is_inclusive = true;
        add(measures, measure);
    }
}

// Of two runs, one may have counted all along what the other counted only in windows.
static bool is_superseded(const struct run *run, const struct run_metric *metric)
{
    run_foreach (other, &run->metrics) {
        if (metric->basis == BASIS_WINDOWED && other->basis != BASIS_WINDOWED &&
            text_equal(other->name, metric->name))
            return true;
    }
    return false;
}

static size_t find_window_slot(const struct run *run)
{
    run_foreach (metric, &run->metrics) {
        if (metric->basis == BASIS_WINDOWED && text_equal(metric->name, "Ir"))
            return run_id(&run->metrics, metric);
    }
    return 0;
}

static void add_run_measures(struct measures *measures, const struct tally *tally,
                             const struct measure_options *options)
{
    const struct run *run = tally->run;
    bool is_sampled = false;
    run_foreach (metric, &run->metrics)
        is_sampled |= metric->is_sampled;
    if (is_sampled)
        add(measures,
            (struct measure){ { "samples", COLUMN_COUNT, .basis = BASIS_MEASURED }, .slot = 0 });
    measures->main = measures->all.count;
    measures->window_slot = find_window_slot(run);
    measures->has_readings = run->readings.count > 1;
    for (uint32_t id = 1; id < run->metrics.count; id++) {
        if (!is_superseded(run, &run->metrics.items[id]))
            add_metric(measures, tally, id, options->has_inclusive);
    }
    if (options->has_count) {
        struct column count = { "count", COLUMN_COUNT, .basis = vec_last(&run->metrics)->basis };
        add(measures, (struct measure){ count, .slot = ALL_METRICS });
    }
}

static void add_losses(struct measures *measures, const struct tally *tally)
{
    static const char *const names[LOSS_SLOT_COUNT] = {
        "memory_time", "branch_time",   "fetch_time",
        "core_time",   "replayed_time", [LOSS_IPC] = "replayed_ipc",
    };
    size_t first = tally->run->metrics.count;
    for (size_t slot = 0; slot < LOSS_SLOT_COUNT; slot++) {
        bool is_ipc = slot == LOSS_IPC;
        struct measure measure = {
            { names[slot], is_ipc ? COLUMN_NUMBER : COLUMN_SECONDS, .is_optional = true },
            .slot = first + slot,
            .base_slot = first + (is_ipc ? LOSS_IPC_TIME : LOSS_REPLAYED),
            .is_unknown = !tally->why,
        };
        measure.column.basis = tally->why ? BASIS_MEASURED : BASIS_UNKNOWN;
        if (names[slot])
            add(measures, measure);
    }
}

static struct error *compile(struct measures *measures, struct measure *measure);

static struct error *check_input(void *context, uint32_t position, bool *is_known)
{
    struct measures *measures = context;
    TRY(compile(measures, &measures->all.items[position]));
    *is_known = !measures->all.items[position].is_unknown;
    return NULL;
}

// Sampled events and simulated ones cover different parts of a run, so they never mix.
static void inherit_from_inputs(const struct measures *measures, struct measure *measure)
{
    vec_foreach (position, &measure->expression.inputs) {
        const struct measure *input = &measures->all.items[*position];
        if (input->column.basis &&
            (!measure->column.basis || measure->column.basis == BASIS_MEASURED))
            measure->column.basis = input->column.basis;
        measure->whole_kinds &= input->whole_kinds;
        measure->some_kinds |= input->some_kinds;
        measure->needs_events |= input->needs_events;
        measure->needs_simulation |= input->needs_simulation;
        measure->is_unknown |= input->is_unknown;
    }
    measure->is_unknown |= measure->needs_events && measure->needs_simulation;
    measure->is_unknown |= strcasecmp(measure->expression.text, "null") == 0;
    if (measure->is_unknown)
        measure->column.basis = BASIS_UNKNOWN;
}

static struct error *compile(struct measures *measures, struct measure *measure)
{
    if (measure->is_compiling)
        return error_usage("the metric '%s' is defined in terms of itself", measure->column.name);
    if (!measure->formula || measure->expression.database)
        return NULL;
    measure->is_compiling = true;
    TRY(formula_compile(measure->formula, &measures->names, &measures->strings, check_input,
                        measures, &measure->expression));
    measure->is_compiling = false;
    inherit_from_inputs(measures, measure);
    return NULL;
}

static struct error *no_such_metric(const struct measures *measures, const char *name)
{
    for (size_t i = 0; text_starts_with(name, "total_") && i < measures->names.count; i++) {
        if (text_equal(measures->names.items[i], name + strlen("total_"))) {
            return error_usage("there is no %s here: with these keys and this filter, a cost "
                               "cannot be charged to callers",
                               name);
        }
    }
    return error_suggest(error_usage("this run has no metric '%s'", name), name, &measures->names);
}

static struct error *show(struct measures *measures, const char *name, size_t *position)
{
    for (*position = 0; *position < measures->names.count; ++*position) {
        if (strcasecmp(measures->names.items[*position], name) != 0)
            continue;
        measures->all.items[*position].column.is_detail = false;
        vec_foreach (shown, &measures->shown) {
            if (*shown == *position)
                return NULL;
        }
        vec_push(&measures->shown, (uint32_t)*position);
        return compile(measures, &measures->all.items[*position]);
    }
    return no_such_metric(measures, name);
}

static struct error *lacks_events(const struct measures *measures, const char *name)
{
    if (text_ends_with(name, "_time") || text_starts_with(name, "replayed_"))
        return error_usage(
            "there is no metric '%s' here: it needs a run that payoff run replayed, and rows that "
            "are whole functions or modules. For simulated counts, use payoff sim --models "
            "cache,branch",
            name);
    if (measures->has_readings)
        return error_usage(
            "report has no '%s' for a run of payoff stat. payoff stat RUN shows all its counts",
            name);
    return error_usage(
        "this run has no metric '%s', nor the events behind it. Count them with payoff sim "
        "--models cache,branch,tlb,locality, or where there are counters sample them with --preset "
        "assess",
        name);
}

static struct error *show_list(struct measures *measures, const char *list)
{
    AUTO_VEC struct string_vec names = { 0 };
    TRY(split_list(list, &measures->strings.arena, &names));
    size_t position;
    vec_foreach (name, &names)
        TRY(show(measures, *name, &position));
    vec_foreach (shown, &measures->shown) {
        measures->main = *shown;
        if (!measures->all.items[*shown].is_unknown)
            return NULL;
    }
    return lacks_events(measures, names.items[0]);
}

// Columns are told apart by name.
static struct error *check_names(const struct measures *measures, const struct tally *tally)
{
    vec_foreach (key, &tally->keys) {
        vec_foreach (position, &measures->shown) {
            if (text_equal(measures->names.items[*position], key->title))
                return error_usage("'%s' is both a key and a metric. Rename the key", key->title);
        }
    }
    return NULL;
}

struct error *measures_init(struct measures *measures, const struct tally *tally,
                            const struct settings *settings, const struct measure_options *options)
{
    *measures = (struct measures){ .width = tally->run->metrics.count,
                                   .kinds = &tally->kinds,
                                   .kinds_slot = tally->sums.width - tally->kinds.count };
    if (measures->width < 2)
        return error_new("this run holds no metrics");
    add_run_measures(measures, tally, options);
    bool shows_all = text_equal(options->list, "*");
    for (uint32_t i = 0; (!options->list || shows_all) && i < measures->all.count; i++) {
        vec_push(&measures->shown, i);
        if (shows_all)
            measures->all.items[i].column.is_detail = measures->all.items[i].is_inclusive;
    }
    vec_foreach (formula, &settings->metrics)
        add(measures,
            (struct measure){ { .name = formula->name, COLUMN_NUMBER }, .formula = formula });
    add_losses(measures, tally); // last, so that a user's own of the same name stands
    if (options->list && !shows_all)
        TRY(show_list(measures, options->list));
    if (options->sort)
        TRY(show(measures, options->sort, &measures->main));
    if (options->sort && measures->all.items[measures->main].is_unknown)
        return lacks_events(measures, options->sort);
    return check_names(measures, tally);
}

void measures_deinit(struct measures *measures)
{
    vec_foreach (measure, &measures->all)
        expression_deinit(&measure->expression);
    vec_deinit(&measures->all);
    vec_deinit(&measures->names);
    vec_deinit(&measures->shown);
    strset_deinit(&measures->strings);
}

static struct error *evaluate(struct measures *measures, struct measure *measure,
                              const int64_t *self, const int64_t *inclusive, struct value *value)
{
    *value = (struct value){ 0 };
    if (measure->is_unknown || !is_known_in_row(measures, measure, self, inclusive))
        return NULL;
    if (!measure->formula) {
        *value = amount_of(measures, measure, measure->is_inclusive ? inclusive : self);
        return NULL;
    }
    struct expression *expression = &measure->expression;
    for (size_t i = 0; i < expression->inputs.count; i++) {
        struct value input;
        TRY(evaluate(measures, &measures->all.items[expression->inputs.items[i]], self, inclusive,
                     &input));
        // As reals, so that a ratio of counts is not rounded down.
        expression_set(expression, i, input.type ? value_real(value_number(input)) : input);
    }
    TRY(expression_evaluate(expression, &measures->strings, value));
    if (value->type == VALUE_TEXT)
        return error_usage("%s: the metric '%s' gives text, not a number", measure->formula->origin,
                           measure->column.name);
    return NULL;
}

struct error *measures_add_columns(struct measures *measures, const int64_t *self,
                                   const int64_t *inclusive, struct table *table)
{
    vec_foreach (position, &measures->shown) {
        struct measure *measure = &measures->all.items[*position];
        struct column column = measure->column;
        TRY(evaluate(measures, measure, self, inclusive, &column.total));
        table_add_column(table, column);
    }
    return NULL;
}

uint32_t measures_count_holders(const struct measures *measures, size_t position)
{
    const struct run_kinds *kinds = measures->kinds;
    uint64_t holders = measures->all.items[measures->shown.items[position]].whole_kinds;
    uint32_t count = 0;
    run_foreach (kind, &kinds->of_part)
        count += !kinds->count || (holders >> *kind & 1);
    return count;
}

bool measures_are_zero(const struct measures *measures, const int64_t *self,
                       const int64_t *inclusive)
{
    vec_foreach (position, &measures->shown) {
        const struct measure *measure = &measures->all.items[*position];
        if (measure->column.is_detail)
            continue;
        if (measure->formula || measure->is_unknown || measure->slot == SIZE_MAX ||
            (measure->is_inclusive ? inclusive : self)[measure->slot])
            return false;
    }
    return true;
}

struct error *measures_fill(struct measures *measures, const int64_t *self,
                            const int64_t *inclusive, struct value *row)
{
    vec_foreach (position, &measures->shown)
        TRY(evaluate(measures, &measures->all.items[*position], self, inclusive, row++));
    return NULL;
}

struct error *measures_fill_main(struct measures *measures, const int64_t *self,
                                 const int64_t *inclusive, struct value *value)
{
    return evaluate(measures, &measures->all.items[measures->main], self, inclusive, value);
}

size_t measures_main_slot(const struct measures *measures)
{
    const struct measure *main = &measures->all.items[measures->main];
    return main->formula || main->slot == ALL_METRICS ? 1 : main->slot;
}
