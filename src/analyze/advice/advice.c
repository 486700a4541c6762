#include "analyze/advice/rule.h"

// With no estimate of its gain, a finding ranks as if it saved this much of its share.
#define GUESSED_SAVING 0.5

// Each rule leaves alone what an earlier one has explained, so that one fix has one finding.
static advice_rule *const rules[] = {
    advise_threads,     advise_mpi_wait,    advise_io_wait,         advise_page_faults,
    advise_syscalls,    advise_unoptimized, advise_allocation,      advise_library_calls,
    advise_sharing,     advise_denormals,   advise_access_patterns, advise_layout,
    advise_latency,     advise_branches,    advise_bandwidth,       advise_short_loops,
    advise_division,    advise_dependency,  advise_scalar,          advise_throughput,
    advise_small_calls,
};

struct finding *advice_add(struct advice *advice, const struct evidence *evidence,
                           const char *cause, const struct suspect *suspect)
{
    const struct run *run = evidence->run;
    const struct place *place = &suspect->place;
    struct finding finding = {
        .cause = cause,
        .process = run->processes.items[suspect->process].name,
        .module = run_module_name(run, run->functions.items[place->function].module),
        .function = place_function_name(run, place),
        .file = run->files.items[place->file].path,
        .line = place->line,
        .source = run_source_line(run, place->file, place->line),
        .share = suspect->time / evidence->time,
    };
    return vec_push(&advice->findings, finding);
}

void advice_explain(struct advice *advice, struct finding *finding, const char *format, ...)
{
    AUTO_FREE char *sentence = FORMATTED(format);
    vec_push(&finding->evidence, arena_strdup(&advice->arena, sentence));
}

void finding_bound_gain(struct finding *finding, const struct evidence *evidence,
                        const struct suspect *suspect)
{
    finding->basis = "bound";
    finding->speedup = finding->most_speedup = evidence_speedup(evidence, suspect->time);
    finding->least_speedup = 1;
}

static double saving(const struct finding *finding)
{
    return finding->basis ? 1 - 1 / finding->speedup : finding->share * GUESSED_SAVING;
}

static int by_saving(const void *left, const void *right)
{
    return COMPARE(saving(right), saving(left));
}

static void explain_silence(const struct evidence *evidence, struct strset *notes)
{
    if (evidence->samples < LEAST_SAMPLES)
        return; // the run's own warnings say so
    if (!evidence->has_user_code) {
        strset_printf(notes, "None of the sampled code counts as yours, so there is nothing to "
                             "advise on. Name your sources with --user-code GLOB.");
    } else if (evidence->largest_function_share < 0.1) {
        strset_printf(notes, "The profile is flat: no function takes a tenth of the time.");
    }
}

// A finding with no line is hard to act on, however little of the time its module has itself.
static void ask_for_lines(const struct run *run, const struct advice *advice, struct strset *notes)
{
    vec_foreach (finding, &advice->findings) {
        run_foreach (module, &run->modules) {
            const char *name = run_module_name(run, run_id(&run->modules, module));
            if (!finding->file && module->remedy && name == finding->module)
                strset_add(notes, module->remedy, NULL);
        }
    }
}

void advice_make(const struct run *run, struct advice *advice, struct strset *notes)
{
    if (!run_find_metric(run, "time")) {
        strset_printf(notes, "Advice needs samples of time, and this run has none. Make one with: "
                             "payoff PROGRAM");
        return;
    }
    AUTO(evidence_deinit) struct evidence evidence;
    evidence_init(&evidence, run);
    evidence.notes = notes;
    AUTO_PTR(error_destroy) struct error *problem = thread_study_init(&evidence.threads, run);
    if (problem)
        strset_printf(notes, "The findings on threads are incomplete: %s.", problem->message);
    array_foreach (rule, rules)
        (*rule)(&evidence, advice);
    vec_sort(&advice->findings, by_saving);
    ask_for_lines(run, advice, notes);
    if (!advice->findings.count)
        explain_silence(&evidence, notes);
}

void advice_deinit(struct advice *advice)
{
    vec_foreach (finding, &advice->findings)
        vec_deinit(&finding->evidence);
    vec_deinit(&advice->findings);
    arena_deinit(&advice->arena);
}
