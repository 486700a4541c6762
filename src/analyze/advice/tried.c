#include "analyze/advice/tried.h"

#include <ctype.h>
#include <math.h>

#include "analyze/tries.h"
#include "base/text.h"

static struct finding *find_finding(const struct advice *advice, const struct try_fix *fix)
{
    vec_foreach (finding, &advice->findings) {
        if (text_equal(finding->cause, fix->cause) &&
            text_equal(finding->function, fix->function) && finding->line == fix->line)
            return finding;
    }
    return NULL;
}

static void set_gain(struct finding *finding, const struct try_row *row)
{
    finding->basis = BASIS_TRIED;
    finding->speedup = row->speedup;
    finding->least_speedup = row->least_speedup;
    finding->most_speedup = row->most_speedup;
}

static void prove(struct advice *advice, struct finding *finding, const struct try_row *row)
{
    set_gain(finding, row);
    advice_explain(advice, finding, "It was tried, with %s. The output is %s%s%s.", row->remedy,
                   row->output == TRY_OUTPUT_SAME ? "the same" : try_output_name(row->output),
                   row->assumes ? ", and it assumes: " : "", row->assumes ?: "");
    char *how = arena_strdup(&advice->arena, row->how);
    how[0] = (char)toupper((unsigned char)how[0]);
    for (char *newline = how; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    finding->advice = how;
    finding->steps.count = 0;
}

static void remove_finding(struct advice *advice, struct finding *finding)
{
    finding_deinit(finding);
    memmove(finding, finding + 1,
            (size_t)(vec_last(&advice->findings) - finding) * sizeof *finding);
    advice->findings.count--;
}

static struct finding *add_build_finding(const struct run *run, struct advice *advice,
                                         const struct try_fix *fix)
{
    struct finding finding = { .cause = TRY_BUILD_CAUSE,
                               .function = fix->function,
                               .file = fix->file,
                               .line = fix->line,
                               .share = fix->share };
    run_foreach (function, &run->functions) {
        if (function->name == fix->function && function->line == fix->line) {
            finding.module = run_module_name(run, function->module);
            finding.source = run_source_line(run, function->file, function->line);
        }
    }
    return vec_push(&advice->findings, finding);
}

// The gain is of the one change, however many findings it did away with, so they become one.
static void apply_fixes(const struct run *run, struct advice *advice, const struct try_row *row)
{
    const struct try_fix *first = NULL;
    vec_foreach (fix, &row->fixes) {
        struct finding *finding = find_finding(advice, fix);
        if (!finding && text_equal(fix->cause, TRY_BUILD_CAUSE))
            finding = add_build_finding(run, advice, fix);
        if (!finding || finding->basis == BASIS_TRIED)
            continue;
        if (!first) {
            first = fix;
            prove(advice, finding, row);
            continue;
        }
        remove_finding(advice, finding);
        advice_explain(advice, find_finding(advice, first),
                       "The same change does away with %s in %s.", fix->cause, fix->function);
    }
}

// Advice that begins with flags promises what those flags were found not to give.
static void correct_promise(struct advice *advice, struct finding *finding,
                            const struct try_report *report)
{
    const struct try_row *named = NULL;
    vec_foreach (row, &report->rows) {
        const char *at = strstr(finding->advice, row->remedy);
        bool is_whole = at && !text_starts_with(at + strlen(row->remedy), " -");
        if (is_whole && text_equal(row->kind, "flags") && isfinite(row->least_speedup) &&
            (!named || strlen(row->remedy) > strlen(named->remedy)))
            named = row;
    }
    if (!named)
        return;
    advice_explain(advice, finding, "%s was tried: it gave %.2fx, and the output %s.",
                   named->remedy, named->speedup,
                   named->output == TRY_OUTPUT_DIFFERS   ? "differs"
                   : named->output == TRY_OUTPUT_UNKNOWN ? "could not be checked"
                                                         : "held");
    if (named->output != TRY_OUTPUT_DIFFERS && text_starts_with(finding->advice, "Build "))
        set_gain(finding, named);
}

static bool is_proven(const struct finding *finding)
{
    return finding->basis == BASIS_TRIED && finding->least_speedup > 1;
}

// Those that are proven come first and those that are disproven last; the rest keep their order.
static void rerank(struct advice *advice)
{
    struct finding *findings = advice->findings.items;
    for (size_t i = 1; i < advice->findings.count; i++) {
        for (size_t j = i; j > 0; j--) {
            struct finding a = findings[j - 1];
            struct finding b = findings[j];
            bool is_ahead = is_proven(&b) ? !is_proven(&a) || b.speedup > a.speedup
                                          : a.basis == BASIS_TRIED && !is_proven(&a);
            if (!is_ahead)
                break;
            findings[j - 1] = b;
            findings[j] = a;
        }
    }
}

void advice_apply_tries(const struct run *run, struct advice *advice)
{
    AUTO(try_report_deinit) struct try_report report = { 0 };
    try_report_load(run, &report);
    vec_foreach (row, &report.rows) {
        if (row->verdict == TRY_FASTER && row->output != TRY_OUTPUT_DIFFERS && row->how &&
            row->least_speedup > 1)
            apply_fixes(run, advice, row);
    }
    vec_foreach (finding, &advice->findings) {
        if (finding->basis != BASIS_TRIED)
            correct_promise(advice, finding, &report);
        // A tried gain may hold some of any other, so nothing is known of them all together.
        if (finding->basis == BASIS_TRIED)
            advice->speedup = 1;
    }
    rerank(advice);
}
