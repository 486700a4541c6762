#include "workflow/try_report.h"

#include <math.h>

#include "base/text.h"
#include "try/instructions.h"
#include "try/words.h"

#define BUSY_FACTOR 1.1
#define NOTABLE_OVERHEAD 0.03

struct ranking {
    const struct race *race;
    const struct winners *winners;
};

static const char *assumptions_of(const struct project *project, remedy_set set)
{
    AUTO_VEC struct string_vec assumptions = { 0 };
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    remedies_list_assumptions(project->remedies, set, &project->scratch->arena, &assumptions);
    vec_foreach (assumption, &assumptions)
        strbuf_join(&text, TRY_ASSUMPTION_SEPARATOR, *assumption);
    return text.count ? arena_strdup(&project->scratch->arena, strbuf_text(&text)) : NULL;
}

// None if that would take an edit that was not saved.
static void list_options(const struct project *project, remedy_set set, struct string_vec *options)
{
    if (set & (set - 1))
        vec_push(options, "--together");
    remedy_foreach (remedy, project->remedies, set) {
        if (remedy->patch && !remedy->patch_name) {
            options->count = 0;
            return;
        }
        vec_push(options, remedy->option);
        vec_push(options, remedy->patch_name ?: remedy->name);
        if (remedy->is_edit && remedy->flags.count) {
            words_add(options, "--together");
            vec_push(options, "--flags");
            vec_push(options, remedy->flags.items[0]);
        }
    }
}

static struct try_row row_of(const struct race *race, const struct candidate *candidate)
{
    const struct project *project = race->project;
    struct arena *arena = &project->scratch->arena;
    const struct candidate *run = candidate_as_run(candidate);
    struct estimate estimate = candidate_against(candidate, race_baseline(race));
    struct try_row row = {
        .remedy = remedies_describe(project->remedies, candidate->remedies, arena),
        .kind = remedies_kind(project->remedies, candidate->remedies),
        .verdict = estimate.verdict,
        .speedup = estimate.speedup,
        .least_speedup = estimate_least(estimate),
        .most_speedup = estimate_most(estimate),
        .runs = (uint32_t)estimate.pairs,
        .output = race_output_of(race, candidate),
        .assumes = assumptions_of(project, candidate->remedies),
        .problem = run->problem,
        .detail = run->match.detail,
        .log = run->log,
    };
    row.difference = row.output == TRY_OUTPUT_CLOSE ? run->match.difference : NAN;
    if (candidate->twin)
        row.same_code_as = run->remedies
                               ? remedies_describe(project->remedies, run->remedies, arena)
                               : "the baseline";
    if (row.verdict == TRY_FASTER && row.output != TRY_OUTPUT_DIFFERS)
        row.how = project_instructions(project, candidate->remedies);
    list_options(project, candidate->remedies, &row.options);
    return row;
}

static double rank_of(const struct ranking *ranking, const struct candidate *candidate)
{
    double speedup = candidate_against(candidate, race_baseline(ranking->race)).speedup;
    if (candidate == ranking->winners->best)
        return INFINITY;
    return isnan(speedup) ? 0 : speedup;
}

static int by_rank(const void *left, const void *right, void *ranking)
{
    const struct candidate *const *a = left;
    const struct candidate *const *b = right;
    return COMPARE(rank_of(ranking, *b), rank_of(ranking, *a))
               ?: COMPARE((*a)->remedies, (*b)->remedies);
}

static void note_outputs(const struct race *race, struct strset *notes)
{
    const struct output_judge *judge = &race->judge;
    AUTO(strbuf_deinit) struct strbuf masked = { 0 };
    text_add_list(&masked, &judge->masked.strings, 4);
    if (race->runner->options.check)
        return;
    if (masked.count)
        strset_printf(notes,
                      "Times, and whatever else changes from run to run, were not compared. "
                      "That is in %s.",
                      strbuf_text(&masked));
    if (!judge->has_evidence)
        strset_printf(notes, "The output cannot be compared: the program writes no result that is "
                             "the same on every run. Have it print one, with a fixed seed, or "
                             "judge each run with --check CMD.");
}

static void note_rounding(const struct race *race, struct strset *notes)
{
    const struct candidate *fastest = NULL;
    double most = LEAST_GAIN;
    vec_foreach (entry, &race->candidates) {
        const struct output_match *match = &(*entry)->match;
        double speedup = candidate_against(*entry, race_baseline(race)).speedup;
        if (match->output == TRY_OUTPUT_DIFFERS && match->difference > 0 && speedup > most) {
            most = speedup;
            fastest = *entry;
        }
    }
    if (fastest)
        strset_printf(notes,
                      "With %s, only real numbers differ, by up to a relative %.2g. If that is "
                      "just rounding, allow it with --tolerance, or judge it with --check CMD.",
                      remedies_describe(race->project->remedies, fastest->remedies,
                                        &race->project->scratch->arena),
                      fastest->match.difference);
}

static void note_scratch(const struct race *race, struct strset *notes)
{
    AUTO_VEC struct double_vec overheads = { 0 };
    vec_foreach (timing, &race_baseline(race)->timings)
        vec_push(&overheads, timing->overhead);
    double overhead = quantile_median(&overheads);
    if (overhead > NOTABLE_OVERHEAD)
        strset_printf(notes,
                      "The program changes files so often that payoff's guard on them may be "
                      "%.0f%% of its time. The ranges allow for that.",
                      100 * overhead);
    if (race->runner->shadow.noticed_link)
        strset_printf(notes,
                      "%s is too large to copy, so the program saw a link to it. If it treats "
                      "links as tar and grep -r do, give it a smaller input.",
                      race->runner->shadow.noticed_link);
}

static void note_doubts(const struct race *race, const struct winners *winners,
                        const struct try_report *report)
{
    struct scratch *scratch = race->project->scratch;
    note_outputs(race, &scratch->notes);
    note_rounding(race, &scratch->notes);
    note_scratch(race, &scratch->notes);
    if (launcher_is_interrupted(scratch->launcher))
        strset_printf(&scratch->notes, "Interrupted. This is what had been learnt by then.");
    if (winners->best && !candidate_as_run(winners->best)->is_fresh)
        strset_printf(&scratch->notes, "The best was not timed again after it was chosen, so its "
                                       "gain may be overstated.");
    vec_foreach (row, &report->rows) {
        bool matters = race->is_users || (!winners->best && row->least_speedup > 1);
        if (matters && row->verdict == TRY_UNCLEAR && row->output != TRY_OUTPUT_DIFFERS &&
            !(log(row->most_speedup / row->speedup) <= NARROW_ERROR))
            strset_printf(&scratch->notes, "Where the verdict is unclear, the runs varied too much "
                                           "to tell. A longer run, a quieter machine or a larger "
                                           "--budget would help.");
    }
}

static void describe_baseline(const struct race *race, struct try_report *report)
{
    const struct figure_reader *figure = race->runner->options.figure;
    AUTO_VEC struct double_vec costs = { 0 };
    AUTO_VEC struct double_vec seconds = { 0 };
    vec_foreach (timing, &race_baseline(race)->timings)
        vec_push(&costs, fmin(timing->cost, timing->own_cost));
    vec_foreach (run, &race->seconds)
        vec_push(&seconds, *run);
    report->baseline_runs = (uint32_t)costs.count;
    report->baseline_seconds = quantile_median(figure->is_rate ? &seconds : &costs);
    report->baseline_rate = figure->is_rate ? 1 / quantile_median(&costs) : NAN;
    double elapsed = quantile_median(&seconds);
    if (!figure->pattern && elapsed > BUSY_FACTOR * report->baseline_seconds)
        strset_printf(&race->project->scratch->notes,
                      "The program waited for a CPU, or for payoff, for %.0f%% of its time. That "
                      "was left out.",
                      100 * (1 - report->baseline_seconds / elapsed));
}

void try_report_make(const struct race *race, const struct winners *winners,
                     struct try_report *report, struct candidate_vec *order)
{
    describe_baseline(race, report);
    for (size_t i = 1; i < race->candidates.count; i++) {
        struct candidate *candidate = race->candidates.items[i];
        if (race->is_users || candidate->twin || candidate->problem || candidate->timings.count)
            vec_push(order, candidate);
    }
    vec_sort_with(order, by_rank, (&(struct ranking){ race, winners }));
    vec_foreach (candidate, order) {
        struct try_row *row = vec_push(&report->rows, row_of(race, *candidate));
        row->is_best = *candidate == winners->best;
        row->is_best_portable = *candidate == winners->portable;
    }
    note_doubts(race, winners, report);
}
