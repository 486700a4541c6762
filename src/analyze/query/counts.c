#include "analyze/query/counts.h"

#include <math.h>

#include "analyze/query/formula.h"
#include "base/suggest.h"
#include "base/text.h"

// A reading's name, or a formula's.
struct source {
    enum basis basis; // none if it is known nowhere
    bool is_seconds;
    bool is_measured_reading;
    const struct formula *formula;
    struct expression expression;
    bool is_compiling;
};

struct place_key {
    const char *region;
    uint64_t thread;
};

struct reading_key {
    uint32_t scope;
    uint32_t source;
    uint32_t repeat;
};

MAP_TYPE(scope_map, struct place_key, uint32_t); // the order of its region
MAP_TYPE(reading_map, struct reading_key, const struct run_reading *);

struct evaluation {
    struct string_vec names;
    VEC(struct source) sources;
    struct u32_vec shown;
    struct scope_map scopes;
    struct reading_map readings;
    struct strset strings;
    uint32_t repeats;
};

static void evaluation_deinit(struct evaluation *evaluation)
{
    vec_foreach (source, &evaluation->sources)
        expression_deinit(&source->expression);
    vec_deinit(&evaluation->names);
    vec_deinit(&evaluation->sources);
    vec_deinit(&evaluation->shown);
    scope_map_deinit(&evaluation->scopes);
    reading_map_deinit(&evaluation->readings);
    strset_deinit(&evaluation->strings);
}

void counts_deinit(struct counts *counts)
{
    vec_deinit(&counts->metrics);
    vec_deinit(&counts->scopes);
    arena_deinit(&counts->arena);
}

// The number of names, if it is none of them.
static uint32_t find_source(const struct evaluation *evaluation, const char *name)
{
    uint32_t position = 0;
    while (position < evaluation->names.count &&
           strcasecmp(evaluation->names.items[position], name) != 0)
        position++;
    return position;
}

static uint32_t source_of(struct evaluation *evaluation, const char *name, struct source if_new)
{
    uint32_t position = find_source(evaluation, name);
    if (position == evaluation->names.count) {
        vec_push(&evaluation->names, name);
        vec_push(&evaluation->sources, if_new);
    }
    return position;
}

static void take_reading(struct evaluation *evaluation, const struct run_reading *reading)
{
    struct source source = { .is_seconds = text_equal(reading->unit, RUN_UNIT_SECONDS),
                             .is_measured_reading = reading->repeat };
    uint32_t order =
        scope_map_position(&evaluation->scopes, (struct place_key){ reading->region, 0 });
    struct reading_key key = { scope_map_position(
                                   &evaluation->scopes,
                                   (struct place_key){ reading->region, reading->thread }),
                               source_of(evaluation, reading->name, source), reading->repeat };
    evaluation->scopes.items[order].value = evaluation->scopes.items[key.scope].value = order;
    *reading_map_get(&evaluation->readings, key, NULL) = reading;
    if (!isnan(reading->amount))
        evaluation->sources.items[key.source].basis = reading->basis;
    evaluation->repeats = MAX(evaluation->repeats, reading->repeat);
}

static struct error *compile(void *context, uint32_t position, bool *is_known)
{
    struct evaluation *evaluation = context;
    struct source *source = &evaluation->sources.items[position];
    if (source->is_compiling)
        return error_usage("the metric '%s' is defined in terms of itself", source->formula->name);
    if (source->formula && !source->expression.database) {
        source->is_compiling = true;
        TRY(formula_compile(source->formula, &evaluation->names, &evaluation->strings, compile,
                            evaluation, &source->expression));
        source->is_compiling = false;
        source->basis =
            strcasecmp(source->expression.text, "null") == 0 ? BASIS_NONE : BASIS_MEASURED;
        vec_foreach (input, &source->expression.inputs) {
            enum basis basis = evaluation->sources.items[*input].basis;
            if (!basis || source->basis == BASIS_MEASURED)
                source->basis = basis;
        }
    }
    *is_known = source->basis;
    return NULL;
}

static struct error *show(struct evaluation *evaluation, const char *name)
{
    uint32_t position = find_source(evaluation, name);
    if (position == evaluation->names.count)
        return error_suggest(error_usage("there is no metric '%s'", name), name,
                             &evaluation->names);
    vec_foreach (shown, &evaluation->shown) {
        if (*shown == position)
            return NULL;
    }
    vec_push(&evaluation->shown, position);
    bool is_known;
    return compile(evaluation, position, &is_known);
}

// The simulated run stands for every repeat. Lowers the figure's share to that of each reading.
static struct error *evaluate(struct evaluation *evaluation, struct reading_key key,
                              struct count_figure *figure, double *result)
{
    struct source *source = &evaluation->sources.items[key.source];
    if (!source->formula) {
        key.repeat = source->is_measured_reading ? key.repeat : 0;
        const struct run_reading *const *reading = reading_map_find(&evaluation->readings, key);
        *result = reading ? (*reading)->amount : NAN;
        figure->is_present &= reading != NULL;
        figure->share = fmin(figure->share, reading ? (*reading)->share : 1);
        return NULL;
    }
    for (size_t i = 0; i < source->expression.inputs.count; i++) {
        key.source = source->expression.inputs.items[i];
        TRY(evaluate(evaluation, key, figure, result));
        expression_set(&source->expression, i, value_real(*result));
    }
    struct value value;
    TRY(expression_evaluate(&source->expression, &evaluation->strings, &value));
    *result = value.type == VALUE_INTEGER || value.type == VALUE_REAL ? value_number(value) : NAN;
    return NULL;
}

static struct error *summarise(struct evaluation *evaluation, uint32_t scope, uint32_t source,
                               struct count_figure *figure)
{
    *figure = (struct count_figure){ .share = 1 };
    double count = 0;
    double squares = 0;
    for (uint32_t repeat = 1; repeat <= evaluation->repeats; repeat++) {
        struct count_figure one = { .share = figure->share, .is_present = true };
        TRY(evaluate(evaluation, (struct reading_key){ scope, source, repeat }, &one, &one.mean));
        figure->share = one.share;
        figure->is_present |= one.is_present;
        if (isnan(one.mean))
            continue;
        double step = one.mean - figure->mean;
        figure->mean += step / ++count;
        squares += step * (one.mean - figure->mean);
    }
    figure->mean = count > 0 ? figure->mean : NAN;
    figure->deviation = count > 1 ? sqrt(squares / (count - 1)) : NAN;
    return NULL;
}

static int compare_scopes(const void *first, const void *second, void *context)
{
    const struct scope_map_entry *scopes = context;
    const struct scope_map_entry *a = &scopes[*(const uint32_t *)first];
    const struct scope_map_entry *b = &scopes[*(const uint32_t *)second];
    return COMPARE(a->value, b->value) ?: COMPARE(a->key.thread, b->key.thread);
}

static struct error *add_scopes(struct evaluation *evaluation, struct counts *counts)
{
    AUTO_VEC struct u32_vec order = { 0 };
    for (uint32_t i = 0; i < evaluation->scopes.count; i++)
        vec_push(&order, i);
    vec_sort_with(&order, compare_scopes, evaluation->scopes.items);
    vec_foreach (position, &order) {
        struct place_key place = evaluation->scopes.items[*position].key;
        struct count_figure *figures =
            arena_array(&counts->arena, struct count_figure, evaluation->shown.count);
        vec_push(&counts->scopes,
                 (struct count_scope){ place.region, (uint32_t)place.thread, figures });
        vec_foreach (source, &evaluation->shown)
            TRY(summarise(evaluation, *position, *source, figures++));
    }
    return NULL;
}

static void add_notes(const struct counts *counts, const struct run *run, struct strset *notes)
{
    bool is_simulated = false;
    bool lacks_any = false;
    run_foreach (reading, &run->readings) {
        is_simulated |= !reading->repeat;
        if (reading->share == 0)
            strset_printf(notes,
                          "%s did not always get a counter, and is unknown where it had none. "
                          "Count fewer events.",
                          reading->name);
    }
    vec_foreach (metric, &counts->metrics)
        lacks_any |= !metric->basis;
    if (lacks_any && !is_simulated)
        strset_printf(notes, "payoff stat --simulate gives all but cycles without counters, by "
                             "running the program once more.");
}

struct error *counts_init(struct counts *counts, const struct run *run,
                          const struct settings *settings, const struct string_vec *wanted,
                          struct strset *notes)
{
    *counts = (struct counts){ 0 };
    AUTO(evaluation_deinit) struct evaluation evaluation = { 0 };
    run_foreach (reading, &run->readings)
        take_reading(&evaluation, reading);
    if (!evaluation.repeats || evaluation.repeats >= run->readings.count ||
        run->recordings.count != 2)
        return error_usage("this is not one run of payoff stat. Use payoff report for others");
    counts->repeats = evaluation.repeats;
    vec_foreach (formula, &settings->metrics)
        source_of(&evaluation, formula->name, (struct source){ .formula = formula });
    if (find_source(&evaluation, "calls") < evaluation.names.count)
        TRY(show(&evaluation, "calls"));
    for (uint32_t i = 0; i < evaluation.names.count; i++) {
        if (evaluation.sources.items[i].is_measured_reading)
            TRY(show(&evaluation, evaluation.names.items[i]));
    }
    vec_foreach (name, wanted)
        TRY(show(&evaluation, *name));
    vec_foreach (position, &evaluation.shown) {
        const struct source *source = &evaluation.sources.items[*position];
        vec_push(&counts->metrics, (struct count_metric){ evaluation.names.items[*position],
                                                          source->basis, source->is_seconds });
    }
    add_notes(counts, run, notes);
    return add_scopes(&evaluation, counts);
}
