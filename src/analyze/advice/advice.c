#include <math.h>

#include "analyze/advice/outlook.h"
#include "analyze/advice/rule.h"
#include "analyze/advice/tried.h"
#include "analyze/advice/verdict.h"

// In the order of the questions: where elapsed time goes; how the code was built, and what it
// calls; then for each loop, whether it is as the model expects, what memory costs it, and what the
// core does. Each rule leaves alone what an earlier one has explained, so that one fix has one
// finding.
static advice_rule *const rules[] = {
    advise_brief_threads, advise_threads,          advise_mpi_wait,    advise_io_wait,
    advise_page_faults,   advise_syscalls,         advise_unoptimized, advise_allocation,
    advise_library_calls, advise_sharing,          advise_denormals,   advise_access_patterns,
    advise_layout,        advise_latency,          advise_branches,    advise_bandwidth,
    advise_short_loops,   advise_division,         advise_dependency,  advise_scalar,
    advise_searches,      advise_unforeseen_exits, advise_throughput,  advise_small_calls,
};

struct finding *advice_add(struct advice *advice, const struct evidence *evidence,
                           const char *cause, const struct hot_spot *hot_spot)
{
    const struct run *run = evidence->run;
    const struct place *place = &hot_spot->place;
    struct finding finding = {
        .cause = cause,
        .process = run->processes.items[hot_spot->process].name,
        .module = run_module_name(run, run->functions.items[place->function].module),
        .function = place_function_name(run, place),
        .file = run->files.items[place->file].path,
        .line = place->line,
        .source = run_source_line(run, place->file, place->line),
        .loop_address = hot_spot->is_loop ? run->loops.items[(uint32_t)hot_spot->key].address : 0,
        .share = hot_spot->time / evidence->time,
        .is_of_loop = hot_spot->is_loop,
        .is_minor = hot_spot->is_loop && hot_spot->time < LEAST_SHARE * evidence->time,
    };
    return vec_push(&advice->findings, finding);
}

void advice_explain(struct advice *advice, struct finding *finding, const char *format, ...)
{
    AUTO_FREE char *sentence = FORMATTED(format);
    vec_push(&finding->evidence, arena_strdup(&advice->arena, sentence));
}

void finding_bound_gain(struct finding *finding, const struct evidence *evidence,
                        const struct hot_spot *hot_spot)
{
    finding->basis = BASIS_BOUND;
    finding->speedup = finding->most_speedup = evidence_speedup(evidence, hot_spot->time);
    finding->least_speedup = 1;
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

static void doubt_varying_loops(struct evidence *evidence, struct advice *advice)
{
    const struct run *run = evidence->run;
    double cache_bytes = profile_level_size(&evidence->machine, 2);
    run_foreach (timing, &run->experiments) {
        const struct run_loop *loop = &run->loops.items[timing->loop];
        const char *module = run_module_name(run, run->functions.items[loop->function].module);
        vec_foreach (finding, &advice->findings) {
            if (finding->loop_address != loop->address || finding->module != module ||
                !footprints_vary(&evidence->footprints, run, timing->loop, cache_bytes))
                continue;
            finding->least_speedup = fmin(finding->least_speedup, 1);
            advice_explain(advice, finding,
                           "The loop's data are small at some times and large at others. It was "
                           "timed at one, so this may hold for only a part of its time.");
        }
    }
}

void advice_make(const struct run *run, struct advice *advice, struct strset *notes)
{
    if (!run_has_time_samples(run)) {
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
    doubt_varying_loops(&evidence, advice);
    verdict_reach(advice);
    ask_for_lines(run, advice, notes);
    outlook_add_notes(&evidence, advice);
    advice_apply_tries(run, advice);
}

void finding_deinit(struct finding *finding)
{
    vec_deinit(&finding->evidence);
    vec_deinit(&finding->places);
    vec_deinit(&finding->steps);
    vec_deinit(&finding->alternatives);
}

void advice_deinit(struct advice *advice)
{
    vec_foreach (finding, &advice->findings)
        finding_deinit(finding);
    vec_deinit(&advice->findings);
    arena_deinit(&advice->arena);
}
