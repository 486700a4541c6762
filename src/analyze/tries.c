#include "analyze/tries.h"

#include <math.h>

#include "base/text.h"
#include "run/amend.h"
#include "run/redaction.h"

static struct try_row row_of(const struct run_try *stored)
{
    struct try_row row = {
        .remedy = stored->remedy,
        .kind = stored->kind,
        .verdict = TRY_UNCLEAR,
        .speedup = stored->speedup,
        .least_speedup = stored->least_speedup,
        .most_speedup = stored->most_speedup,
        .runs = stored->runs,
        .output = TRY_OUTPUT_UNKNOWN,
        .difference = stored->difference,
        .assumes = stored->assumes,
        .problem = stored->problem,
        .how = stored->how,
        .same_code_as = stored->same_code_as,
    };
    for (enum try_verdict verdict = 0; verdict <= TRY_FAILED; verdict++)
        row.verdict =
            text_equal(try_verdict_name(verdict), stored->verdict) ? verdict : row.verdict;
    for (enum try_output output = 0; output <= TRY_OUTPUT_DIFFERS; output++)
        row.output = text_equal(try_output_name(output), stored->output) ? output : row.output;
    bool may_win =
        row.verdict == TRY_FASTER && row.output != TRY_OUTPUT_DIFFERS && row.how && row.speedup > 1;
    row.is_best = may_win && stored->is_best;
    row.is_best_portable = may_win && stored->is_best_portable;
    return row;
}

void try_report_load(const struct run *run, struct try_report *report)
{
    run_foreach (stored, &run->tries) {
        vec_push(&report->rows, row_of(stored));
        report->baseline_seconds = stored->baseline_seconds;
        report->baseline_runs = stored->baseline_runs;
    }
    report->baseline_rate = NAN;
    run_foreach (fix, &run->try_fixes)
        vec_push(&report->rows.items[fix->try - 1].fixes,
                 (struct try_fix){ fix->cause, fix->function, fix->file, fix->line, fix->share });
}

static struct error *store_row(struct run_amendment *amendment, const struct try_report *report,
                               const struct try_row *row)
{
    AUTO_FREE char *remedy = redact_secrets(row->remedy);
    AUTO_FREE char *how = row->how ? redact_secrets(row->how) : NULL;
    AUTO_FREE char *twin = row->same_code_as ? redact_secrets(row->same_code_as) : NULL;
    struct run_try stored = {
        .remedy = remedy,
        .kind = row->kind,
        .verdict = try_verdict_name(row->verdict),
        .speedup = row->speedup,
        .least_speedup = row->least_speedup,
        .most_speedup = row->most_speedup,
        .runs = row->runs,
        .output = try_output_name(row->output),
        .difference = row->difference,
        .assumes = row->assumes,
        .problem = row->problem,
        .how = how,
        .same_code_as = twin,
        .is_best = row->is_best,
        .is_best_portable = row->is_best_portable,
        .baseline_seconds = report->baseline_seconds,
        .baseline_runs = report->baseline_runs,
    };
    TRY(run_amend_add(amendment, RUN_TRIES, &stored));
    uint32_t id = (uint32_t)(row - report->rows.items) + 1;
    vec_foreach (fix, &row->fixes)
        TRY(run_amend_add(amendment, RUN_TRY_FIXES,
                          &(struct run_try_fix){ id, fix->cause, fix->function, fix->file,
                                                 fix->line, fix->share }));
    return NULL;
}

struct error *try_report_store(const struct try_report *report, const char *path)
{
    AUTO(run_amendment_deinit) struct run_amendment amendment = { 0 };
    TRY(run_amend_begin(path, &amendment));
    vec_foreach (row, &report->rows)
        TRY(store_row(&amendment, report, row));
    return run_amend_commit(&amendment);
}

void try_report_deinit(struct try_report *report)
{
    vec_foreach (row, &report->rows) {
        vec_deinit(&row->fixes);
        vec_deinit(&row->options);
        vec_deinit(&row->functions);
    }
    vec_deinit(&report->rows);
}

const struct try_row *try_report_best(const struct try_report *report)
{
    vec_foreach (row, &report->rows) {
        if (row->is_best)
            return row;
    }
    return NULL;
}

const struct try_row *try_report_best_portable(const struct try_report *report)
{
    vec_foreach (row, &report->rows) {
        if (row->is_best_portable)
            return row;
    }
    return NULL;
}
