#include "analyze/diff/diff.h"

#include <math.h>

#include "analyze/diff/scatter.h"
#include "analyze/query/tally.h"
#include "base/clock.h"
#include "base/suggest.h"
#include "base/text.h"
#include "run/states.h"

#define DEVIATIONS 3.0 // for one row; more with many, so that none stands by chance
#define DRIFT 0.05

// Time that no sample stands for comes from clocks that move in steps of up to this.
#define CLOCK_STEP 0.01

// One run does not show how elapsed time varies, so it gets the noise of time at the usual rate.
#define ELAPSED_STEP 0.001

#define NO_ROW UINT32_MAX

enum {
    BEFORE,
    AFTER,
    SIDES
};

struct side {
    const struct run *run;
    struct table table;
    struct scatter scatter;
    struct u32_vec rows;    // by tuple of keys; NO_ROW where this side lacks it
    struct u32_vec holders; // by column: the files that have it
    int samples;            // its column, or -1
};

// One side's figure.
struct estimate {
    double files;
    double mean;
    double variance; // of the mean, from sampling
    double scatter;  // of the files about the mean
};

struct comparison {
    struct side sides[SIDES];
    struct tuples keys;
    struct diff *diff;
};

static void comparison_deinit(struct comparison *comparison)
{
    array_foreach (side, comparison->sides) {
        table_deinit(&side->table);
        scatter_deinit(&side->scatter);
        vec_deinit(&side->rows);
        vec_deinit(&side->holders);
    }
    tuples_deinit(&comparison->keys);
}

void diff_deinit(struct diff *diff)
{
    table_deinit(&diff->table);
    vec_deinit(&diff->changes);
    vec_deinit(&diff->totals);
}

bool change_stands(struct change change)
{
    return fabs(change.after - change.before) > change.noise;
}

const char *change_verdict(struct change change)
{
    if (!change_stands(change))
        return change.noise > 0 ? "within noise" : "same";
    if (change.after > change.before)
        return change.before == 0 ? "new" : "grew";
    return change.after == 0 ? "gone" : "shrank";
}

static bool is_sampled(const struct run *run, const char *metric)
{
    const char *own = text_starts_with(metric, "total_") ? metric + strlen("total_") : metric;
    uint32_t id = run_find_metric(run, own);
    return id ? run->metrics.items[id].is_sampled : run->recordings.items[1].rate != 0;
}

static bool is_wait(const char *metric)
{
    return text_equal(metric, RUN_WAIT_TIME) || text_equal(metric, "total_" RUN_WAIT_TIME);
}

// A run that never waited has no metric for that, though its sampler would have seen a wait.
static bool never_waited(const struct run *run)
{
    const struct run_recording *first = &run->recordings.items[1];
    return !run_find_metric(run, RUN_WAIT_TIME) && first->rate &&
           (text_equal(first->collector, "perf") || text_equal(first->collector, "ptrace"));
}

// A count of n samples varies by the root of n, so a figure varies as its size times its grain.
static double variance_of(const struct side *side, const struct column *column, double figure,
                          double samples)
{
    double all_samples =
        side->samples < 0 ? 0 : value_number(side->table.columns.items[side->samples].total);
    bool is_inclusive = text_starts_with(column->name, "total_");
    if (!is_sampled(side->run, column->name))
        return 0;
    if (is_wait(column->name) ||
        (column->kind == COLUMN_SECONDS && (is_inclusive ? all_samples : samples) == 0))
        return figure * CLOCK_STEP;
    if (is_inclusive)
        return figure * value_number(column->total) / MAX(all_samples, 1);
    return figure * figure / MAX(samples, 1);
}

// With a NULL row, it is the total.
static double figure_at(const struct side *side, const uint32_t *row, int column)
{
    if (column < 0)
        return 0;
    return value_number(row ? table_row(&side->table, *row)[column]
                            : side->table.columns.items[column].total);
}

// The runs that a column's mean is of. A job counts only if all its ranks have the metric.
static size_t repeats_with(const struct side *side, int column)
{
    size_t files = side->run->parts.count - 1;
    size_t holders = column < 0 ? files : side->holders.items[column];
    return count_repeats(side->run) == files ? holders : holders == files;
}

static struct estimate estimate_of(const struct side *side, const char *metric, uint32_t tuple)
{
    const uint32_t *row = tuple == NO_ROW ? NULL : &side->rows.items[tuple];
    int column = table_find_column(&side->table, metric);
    struct estimate estimate = { .files = (double)repeats_with(side, column) };
    if (column < 0 || (row && *row == NO_ROW))
        return estimate;
    double figure = figure_at(side, row, column);
    double samples = figure_at(side, row, side->samples);
    estimate.mean = figure / estimate.files;
    estimate.variance = variance_of(side, &side->table.columns.items[column], figure, samples) /
                        (estimate.files * estimate.files);
    estimate.scatter = scatter_of(&side->scatter, row ? *row : SCATTER_TOTAL, (size_t)column,
                                  estimate.mean, estimate.files);
    return estimate;
}

// The variance of the difference, as the runs themselves show it. The sides are taken to vary
// alike, since one of them may be a single run.
static double observed_variance(struct estimate a, struct estimate b)
{
    double freedom = a.files + b.files - 2;
    return freedom > 0 ? (a.scatter + b.scatter) / freedom * (1 / a.files + 1 / b.files) : 0;
}

// With many `tries`, one of them would otherwise stand by chance.
static struct change judge(struct estimate before, struct estimate after, double tries)
{
    double of_sampling = before.variance + after.variance;
    double variance = fmax(of_sampling, observed_variance(before, after));
    double chance = sqrt(variance * (DEVIATIONS * DEVIATIONS + 2 * log(tries)));
    double drift = of_sampling > 0 ? DRIFT * fmax(before.mean, after.mean) : 0;
    return (struct change){ before.mean, after.mean, chance + drift };
}

// With `tuple` at NO_ROW, it is the change in the total.
static struct change find_change(const struct comparison *comparison, const char *metric,
                                 uint32_t tuple)
{
    return judge(estimate_of(&comparison->sides[BEFORE], metric, tuple),
                 estimate_of(&comparison->sides[AFTER], metric, tuple),
                 tuple == NO_ROW ? 1 : (double)comparison->sides[AFTER].rows.count);
}

// The mean is NAN if it is unknown, or is the simulator's and not the program's.
static struct estimate estimate_elapsed(const struct run *run)
{
    struct estimate estimate = { .files = (double)count_repeats(run) };
    double longest = 0, sum = 0, squares = 0;
    run_foreach (recording, &run->recordings) {
        if (recording->elapsed == RUN_UNKNOWN || text_equal(recording->collector, "simulator"))
            return (struct estimate){ .mean = NAN };
        double seconds = (double)recording->elapsed / (double)NS_PER_S;
        longest = fmax(longest, seconds);
        sum += seconds;
        squares += seconds * seconds;
    }
    estimate.mean = estimate.files > 1 ? sum / estimate.files : longest; // ranks run side by side
    estimate.variance = estimate.mean * ELAPSED_STEP / estimate.files;
    estimate.scatter = estimate.files > 1 ? fmax(squares - sum * estimate.mean, 0) : 0;
    return estimate;
}

static struct metric_change compare_elapsed(const struct run *before, const struct run *after)
{
    struct change change = judge(estimate_elapsed(before), estimate_elapsed(after), 1);
    if (isnan(change.before + change.after))
        return (struct metric_change){ 0 };
    return (struct metric_change){ "elapsed", COLUMN_SECONDS, BASIS_MEASURED, .change = change };
}

static void match_rows(struct comparison *comparison)
{
    struct table *result = &comparison->diff->table;
    const struct table *after = &comparison->sides[AFTER].table;
    vec_foreach (column, &after->columns) {
        if (!column_is_figure(column))
            table_add_column(result, *column);
    }
    comparison->keys.width = comparison->diff->key_count = result->columns.count;
    array_foreach (side, comparison->sides) {
        for (uint32_t row = 0; row < side->table.row_count; row++) {
            struct value key[MOST_KEYS];
            for (size_t i = 0; i < comparison->keys.width; i++)
                key[i] = table_keep(result, table_row(&side->table, row)[i]);
            uint32_t tuple = tuples_add(&comparison->keys, key);
            if (tuple == side->rows.count) {
                vec_push(&comparison->sides[BEFORE].rows, NO_ROW);
                vec_push(&comparison->sides[AFTER].rows, NO_ROW);
            }
            side->rows.items[tuple] = row;
        }
    }
}

// A ratio has no total to divide up, and no noise that could be told. A formula that gives whole
// numbers is taken for a count. Counts from windows depend on how long those happened to be.
static bool adds_up(const struct column *column)
{
    if (column->basis == BASIS_WINDOWED)
        return false;
    return column->kind == COLUMN_NUMBER ? column->total.type == VALUE_INTEGER
                                         : column_is_figure(column);
}

static size_t repeats_with_metric(const struct side *side, const char *name)
{
    return repeats_with(side, table_find_column(&side->table, name));
}

// Adds the side's metrics that the other has too, and that are not yet there.
static void add_totals(struct comparison *comparison, const struct side *side,
                       const struct side *other)
{
    struct diff *diff = comparison->diff;
    vec_foreach (column, &side->table.columns) {
        int match = table_find_column(&other->table, column->name);
        bool is_shared = match < 0 ? is_wait(column->name) && never_waited(other->run)
                                   : adds_up(&other->table.columns.items[match]);
        size_t before = repeats_with_metric(&comparison->sides[BEFORE], column->name);
        size_t after = repeats_with_metric(&comparison->sides[AFTER], column->name);
        if (!is_shared || !before || !after || !adds_up(column) ||
            diff_find_metric(diff, column->name) >= 0)
            continue;
        struct metric_change total = { strset_intern(&diff->table.strings, column->name),
                                       column->kind == COLUMN_NUMBER ? COLUMN_COUNT : column->kind,
                                       column->basis,
                                       find_change(comparison, column->name, NO_ROW),
                                       before,
                                       after };
        vec_push(&diff->totals, total);
    }
}

static struct error *find_totals(struct comparison *comparison, const char *main)
{
    struct diff *diff = comparison->diff;
    add_totals(comparison, &comparison->sides[AFTER], &comparison->sides[BEFORE]);
    add_totals(comparison, &comparison->sides[BEFORE], &comparison->sides[AFTER]);
    if (!diff->totals.count)
        return error_new("the two runs have no count or time in common to compare. Make them with "
                         "the same command");
    const struct metric_change *total = diff->totals.items;
    // A view may be sorted by a key, as a timeline is.
    if (main && table_find_column(&diff->table, main) < 0)
        TRY(diff_find_total(diff, main, &total));
    else if (text_equal(total->metric, "samples") && diff->totals.count > 1)
        total++;
    diff->main = (size_t)(total - diff->totals.items);
    return NULL;
}

struct value change_value(enum column_kind kind, double figure)
{
    bool is_whole = kind == COLUMN_COUNT && figure == floor(figure) && fabs(figure) < 0x1p63;
    return is_whole ? value_integer((int64_t)figure) : value_real(figure);
}

static void add_figure_columns(struct diff *diff)
{
    static const char *const suffixes[] = { "before", "after", "change" };
    const struct metric_change *main = &diff->totals.items[diff->main];
    vec_foreach (total, &diff->totals) {
        struct change change = total->change;
        const double figures[] = { change.before, change.after, change.after - change.before };
        for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
            AUTO_FREE char *name = xasprintf("%s_%s", total->metric, suffixes[i]);
            table_add_column(&diff->table, (struct column){ name, total->kind, total->basis,
                                                            change_value(total->kind, figures[i]),
                                                            .is_detail = total != main });
        }
    }
    table_add_column(&diff->table, (struct column){ .name = "relative_change", COLUMN_CHANGE });
    table_add_column(&diff->table,
                     (struct column){ .name = "noise", main->kind, .is_detail = true });
    table_add_column(&diff->table, (struct column){ .name = "verdict" });
    vec_foreach (total, &diff->totals) {
        AUTO_FREE char *name = xasprintf("%s_verdict", total->metric);
        table_add_column(&diff->table, (struct column){ name, .is_detail = true });
    }
}

static void add_row(struct comparison *comparison, uint32_t tuple)
{
    struct diff *diff = comparison->diff;
    struct value *row = table_add_row(&diff->table);
    memcpy(row, tuples_at(&comparison->keys, tuple), comparison->keys.width * sizeof *row);
    row += comparison->keys.width;
    vec_foreach (total, &diff->totals) {
        struct change change = find_change(comparison, total->metric, tuple);
        *row++ = change_value(total->kind, change.before);
        *row++ = change_value(total->kind, change.after);
        *row++ = change_value(total->kind, change.after - change.before);
        vec_push(&diff->changes, change);
    }
    struct change main = diff_change(diff, tuple, diff->main);
    *row++ = value_real(main.after / main.before - 1);
    *row++ = value_real(main.noise);
    *row++ = value_text(change_verdict(main));
    for (size_t metric = 0; metric < diff->totals.count; metric++)
        *row++ = value_text(change_verdict(diff_change(diff, tuple, metric)));
    diff->changed_rows += change_stands(main);
}

int diff_find_metric(const struct diff *diff, const char *name)
{
    vec_foreach (total, &diff->totals) {
        if (text_equal(total->metric, name))
            return (int)(total - diff->totals.items);
    }
    return -1;
}

size_t diff_with_callees(const struct diff *diff, size_t metric)
{
    AUTO_FREE char *name = xasprintf("total_%s", diff->totals.items[metric].metric);
    int found = diff_find_metric(diff, name);
    return found < 0 ? metric : (size_t)found;
}

struct rank {
    int tier; // the lowest first
    double weight;
};

static struct rank rank_of(const struct diff *diff, size_t row, size_t metric, size_t inclusive)
{
    struct change self = diff_change(diff, row, metric);
    struct change total = diff_change(diff, row, inclusive);
    if (change_stands(self))
        return (struct rank){ 0, fabs(self.after - self.before) };
    // Every caller changed by as much. The one that was edited changed by the largest part.
    if (change_stands(total))
        return (struct rank){ 1, pow(total.after - total.before, 2) /
                                     fmax(total.before, total.after) };
    bool has_changed = false;
    for (size_t other = 0; other < diff->totals.count; other++)
        has_changed |= change_stands(diff_change(diff, row, other));
    return (struct rank){ has_changed ? 2 : 3, self.before + self.after };
}

static int by_rank(const void *left, const void *right, void *context)
{
    const struct rank *ranks = context;
    struct rank a = ranks[*(const uint32_t *)left];
    struct rank b = ranks[*(const uint32_t *)right];
    return COMPARE(a.tier, b.tier) ?: COMPARE(b.weight, a.weight) ?: compare_u32(left, right);
}

void diff_rank(const struct diff *diff, size_t metric, struct u32_vec *rows)
{
    size_t inclusive = diff_with_callees(diff, metric);
    AUTO_FREE struct rank *ranks = new_array(struct rank, diff->table.row_count);
    for (uint32_t row = 0; row < diff->table.row_count; row++) {
        ranks[row] = rank_of(diff, row, metric, inclusive);
        vec_push(rows, row);
    }
    vec_sort_with(rows, by_rank, ranks);
}

static void fill_table(struct comparison *comparison)
{
    struct diff *diff = comparison->diff;
    for (uint32_t tuple = 0; tuple < comparison->sides[AFTER].rows.count; tuple++)
        add_row(comparison, tuple);
    AUTO_VEC struct u32_vec order = { 0 };
    diff_rank(diff, diff->main, &order);
    table_select(&diff->table, &order);
    AUTO_FREE struct change *by_tuple = diff->changes.items;
    memset(&diff->changes, 0, sizeof diff->changes);
    vec_foreach (tuple, &order) {
        for (size_t metric = 0; metric < diff->totals.count; metric++)
            vec_push(&diff->changes, by_tuple[*tuple * diff->totals.count + metric]);
    }
}

// The view's, with the samples that tell their noise; or NULL for the usual. The caller frees it.
static char *metrics_to_compare(const struct run *run, const char *of_view)
{
    if (!of_view || text_equal(of_view, "*"))
        return NULL;
    run_foreach (metric, &run->metrics) {
        if (metric->is_sampled)
            return xasprintf("%s,samples", of_view);
    }
    return xstrdup(of_view);
}

struct error *diff_runs(const struct run *before, const struct query *query, struct diff *diff)
{
    AUTO(comparison_deinit)
    struct comparison comparison = { .sides = { { .run = before }, { .run = query->run } },
                                     .diff = diff };
    const char *usual = query_function_key(before->has_full_names ? before : query->run);
    array_foreach (side, comparison.sides) {
        struct query whole = { .run = side->run, .settings = query->settings };
        AUTO_FREE char *metrics = metrics_to_compare(side->run, query->view.metrics);
        whole.view = (struct view){ .by = query->view.by ?: usual,
                                    .metrics = metrics,
                                    .where = query->view.where,
                                    .also_where = query->view.also_where };
        whole.holders = &side->holders;
        TRY(query_flat(&whole, &side->table));
        whole.holders = NULL;
        TRY(scatter_init(&side->scatter, &whole, &side->table));
        side->samples = table_find_column(&side->table, "samples");
    }
    diff->has_rows_after = comparison.sides[AFTER].table.row_count;
    match_rows(&comparison);
    TRY(find_totals(&comparison, query->view.sort));
    if (!query->view.where && !query->view.also_where) // only now, since rows cannot sort by it
        diff->elapsed = compare_elapsed(before, query->run);
    add_figure_columns(diff);
    fill_table(&comparison);
    return NULL;
}

struct error *diff_find_total(const struct diff *diff, const char *metric,
                              const struct metric_change **total)
{
    AUTO_VEC struct string_vec names = { 0 };
    vec_foreach (candidate, &diff->totals) {
        *total = candidate;
        if (strcasecmp(candidate->metric, metric) == 0)
            return NULL;
        vec_push(&names, candidate->metric);
    }
    if (diff->elapsed.metric) {
        *total = &diff->elapsed;
        if (strcasecmp(diff->elapsed.metric, metric) == 0)
            return NULL;
        vec_push(&names, diff->elapsed.metric);
    }
    return error_suggest(error_usage("these runs have no metric '%s' to compare", metric), metric,
                         &names);
}

static bool have_other_geometry(const struct run *before, const struct run *after)
{
    run_foreach (old, &before->geometries) {
        run_foreach (new, &after->geometries) {
            if (text_equal(old->level, new->level) &&
                (old->sets != new->sets || old->ways != new->ways || old->line != new->line))
                return true;
        }
    }
    return false;
}

void diff_add_warnings(const struct run *before, const struct run *after, struct strset *notes)
{
    const struct run_recording *old = &before->recordings.items[1];
    const struct run_recording *new = &after->recordings.items[1];
    if (old->processor && new->processor && !text_equal(old->processor, new->processor)) {
        strset_printf(notes, "The runs are from different processors: %s, and %s.", old->processor,
                      new->processor);
    }
    if (have_other_geometry(before, after))
        strset_printf(
            notes,
            "The runs simulated different caches or TLBs, so their misses differ for that alone.");
    if (!text_equal(old->collector, new->collector)) {
        strset_printf(notes, "The runs were collected in different ways, by %s and by %s.",
                      old->collector, new->collector);
    }
}
