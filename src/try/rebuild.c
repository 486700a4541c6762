#include "try/rebuild.h"

#include <math.h>
#include <sched.h>

#include "base/file.h"
#include "base/text.h"
#include "try/files.h"
#include "try/guard.h"
#include "try/objects.h"
#include "try/patch.h"
#include "try/step_command.h"
#include "try/words.h"

// A compiler that takes this many times as long as the user's whole build has hung.
#define HANG_FACTOR 20
#define LEAST_HANG_SECONDS 30

// One process of a build.
struct job {
    struct guard guard; // first, since the job is its context too
    struct variant *variant;
    const struct step *step; // NULL if it is no step
    const char *log;
};

void variant_fail(struct variant *variant, const char *log_path, const char *format, ...)
{
    AUTO_FREE char *problem = FORMATTED(format);
    if (variant->problem)
        return;
    variant->problem = arena_strdup(&variant->shadow.arena, problem);
    variant->log = log_path ? log_tail(log_path, &variant->shadow.arena) : NULL;
}

void project_deinit(struct project *project)
{
    vec_foreach (variant, &project->variants) {
        shadow_deinit(&(*variant)->shadow);
        vec_deinit(&(*variant)->patched);
        free(*variant);
    }
    vec_deinit(&project->variants);
    build_deinit(&project->build);
    strset_deinit(&project->run_reads);
}

static size_t count_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : 1;
}

double project_build_seconds(const struct project *project, bool is_global)
{
    const struct build *build = &project->build;
    double sum = 0;
    double longest = 0;
    vec_foreach (step, &build->steps) {
        if (step->links ||
            project_applies(project, &(struct remedy){ .is_global = is_global }, step)) {
            sum += step->seconds;
            longest = fmax(longest, step->seconds);
        }
    }
    return fmax(sum / (double)count_cpus(), longest);
}

// As a Fortran source reads the modules of another.
static bool reads_side_output(const struct step *step, const struct step *earlier)
{
    return step->tool == TOOL_GFORTRAN && paths_meet(&step->read, &earlier->written.strings);
}

static bool is_affected(const struct project *project, struct variant *variant,
                        const struct step *step)
{
    AUTO(step_command_deinit) struct step_command command;
    step_command_init(&command, project, variant, step);
    if (step->links || command.is_changed || patch_affects(variant, step))
        return true;
    if (variant == project->variants.items[0])
        return !entry_exists(step->output) ||
               (variant->has_lines && step_compiles(step) && !step_has_flag(step, "-g*"));
    return false;
}

static void mark_due(const struct project *project, struct variant *variant)
{
    const struct step_vec *steps = &project->build.steps;
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        bool is_due = is_affected(project, variant, step);
        for (size_t j = 0; j < i && !is_due; j++) {
            const struct step *earlier = &steps->items[j];
            is_due = variant->states[j] == STEP_DUE &&
                     (step_follows(step, earlier) ||
                      (variant->patched.count && reads_side_output(step, earlier)));
        }
        variant->states[i] = is_due ? STEP_DUE : STEP_KEPT;
    }
    // An archive that was made in several steps is made anew by them all.
    vec_foreach (step, steps) {
        for (size_t i = 0; step->tool == TOOL_ARCHIVER && i < steps->count; i++) {
            if (variant->states[i] == STEP_DUE && text_equal(steps->items[i].output, step->output))
                variant->states[step - steps->items] = STEP_DUE;
        }
    }
}

// Clears the way for what is due, and takes the rest from the baseline.
static struct error *lay_out(const struct project *project, struct variant *variant)
{
    struct variant *baseline = project->variants.items[0];
    struct shadow *shadow = &variant->shadow;
    const struct step_vec *steps = &project->build.steps;
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        const char *former = shadow_path(&baseline->shadow, step->output);
        TRY(shadow_own(shadow, step->folder));
        // From within a folder's stand-in, "../a.h" would be the user's own.
        size_t read_count = patch_affects(variant, step) ? step->read.strings.count : 0;
        for (size_t j = 0; j < read_count; j++)
            TRY(shadow_open_way(shadow, step->read.strings.items[j]));
        if (variant->states[i] == STEP_DUE)
            TRY(shadow_install(shadow, step->output, ""));
        else if (baseline->states[i] == STEP_DONE)
            TRY(shadow_install(shadow, step->output, former));
        // With the same flags, Cargo can keep the dependencies.
        if (step->tool == TOOL_CARGO && variant->patched.count)
            TRY(tree_copy(former, shadow_path(shadow, step->output)));
    }
    return NULL;
}

static const char *cargo_home(struct scratch *scratch)
{
    const char *home = text_from_environment("CARGO_HOME")
                           ?: arena_printf(&scratch->arena, "%s/.cargo", getenv("HOME") ?: "");
    AUTO_FREE char *real = realpath(home, NULL);
    return arena_strdup(&scratch->arena, real ?: home);
}

// Completes `launch`, and starts it.
static struct error *start_job(struct project *project, struct variant *variant,
                               const struct step *step, struct launch launch)
{
    struct scratch *scratch = project->scratch;
    struct job *job = arena_new(&scratch->arena, struct job);
    *job = (struct job){
        .guard = { &variant->shadow, .area = "/" },
        .variant = variant,
        .step = step,
        .log = scratch_file(scratch, "%s.%td.log", path_base(variant->shadow.prefix),
                            step ? step - project->build.steps.items : -1),
    };
    if (project->build.system == BUILD_CARGO)
        job->guard.open_folder = cargo_home(scratch);
    launch.folder = shadow_path(&variant->shadow, step ? step->folder : scratch->root);
    launch.output = job->log;
    launch.handler = guard_judge;
    launch.context = job;
    return launcher_start(scratch->launcher, &launch);
}

static void finish_job(struct project *project, uint64_t deadline)
{
    struct outcome outcome = launcher_wait(project->scratch->launcher, deadline);
    struct job *job = outcome.context;
    AUTO_FREE char *how = outcome_describe(&outcome);
    const struct step *step = job->step;
    const char *subject = !step                 ? "the build"
                          : step->sources.count ? path_base(step->sources.items[0])
                                                : path_base(step->output);
    if (paths_meet(&job->guard.read, &job->variant->patched))
        variant_fail(job->variant, NULL,
                     "the build reads your own files, by their full paths, and "
                     "not the patched ones. " CONFIGURING_ADVICE);
    else if (outcome.status && job->guard.trespass)
        variant_fail(job->variant, job->log, "%s cannot be built in a scratch copy: %s", subject,
                     job->guard.trespass->message);
    else if (outcome.status)
        variant_fail(job->variant, job->log, "building %s %s", step ? subject : "it", how);
    if (step) {
        ptrdiff_t position = step - project->build.steps.items;
        job->variant->states[position] = STEP_DONE;
        project->build.steps.items[position].seconds = outcome.seconds;
    }
    guard_deinit(&job->guard);
}

static uint64_t hang_deadline(const struct project *project)
{
    return scratch_deadline_in(project->scratch,
                               fmax(HANG_FACTOR * project->build.seconds, LEAST_HANG_SECONDS));
}

static struct error *run_command(struct project *project, struct variant *variant,
                                 const struct string_vec *argv)
{
    struct scratch *scratch = project->scratch;
    AUTO_VEC struct string_vec env = { 0 };
    variant_environment(project, variant, &scratch->env, scratch->root, &env);
    TRY(start_job(project, variant, NULL,
                  (struct launch){ .argv = argv, .env = &env, .level = INTERCEPT_ALL }));
    finish_job(project, hang_deadline(project));
    return NULL;
}

// For a patch to a Makefile, or to what a generator reads.
static struct error *run_whole_build(struct project *project, struct variant *variant)
{
    struct build *build = &project->build;
    AUTO_VEC struct string_vec argv = { 0 };
    words_for_shell(shadow_rewrite(&variant->shadow, build->command, &build->folders), &argv);
    TRY(run_command(project, variant, &argv));
    vec_foreach (product, &build->products) {
        const char *built = shadow_path(&variant->shadow, product->output);
        if (!entry_exists(built) || shadow_is_stand_in(&variant->shadow, built))
            variant_fail(variant, NULL, "with the patch, the build does not make %s in scratch",
                         path_base(built));
    }
    return NULL;
}

struct error *project_variant(struct project *project, remedy_set remedies, bool has_lines,
                              struct variant_vec *unbuilt, struct variant **result)
{
    remedies = remedies_for_build(project->remedies, remedies);
    vec_foreach (known, &project->variants) {
        *result = *known;
        if ((*known)->remedies == remedies && (!remedies || (*known)->has_lines >= has_lines))
            return NULL;
    }
    struct scratch *scratch = project->scratch;
    struct variant *variant = *result = new_object(struct variant);
    variant->remedies = remedies;
    variant->has_lines = has_lines;
    variant->states = arena_array(&scratch->arena, enum step_state, project->build.steps.count + 1);
    AUTO_FREE char *name = xasprintf("v%03zu", project->variants.count);
    vec_push(&project->variants, variant);
    TRY(shadow_init(&variant->shadow, scratch->path, name, scratch->root, 0));
    TRY(variant_patch(project, variant));
    if (!variant->problem)
        vec_push(unbuilt, variant);
    return NULL;
}

static struct error *merge_profile(struct project *project, struct variant *variant)
{
    const char *raw = variant_raw_profile(variant);
    if (!entry_exists(raw))
        return NULL;
    const char *words[] = { "llvm-profdata", "merge", "-o", variant_merged_profile(variant), raw };
    return run_command(project, variant, &(struct string_vec){ words, .count = ARRAY_SIZE(words) });
}

static struct error *prepare(struct project *project, struct variant *variant)
{
    if (patch_needs_whole_build(project, variant))
        return run_whole_build(project, variant);
    remedy_foreach (remedy, project->remedies, variant->remedies) {
        if (remedy->is_guided)
            variant->guidance = variant->guidance ? GUIDANCE_USE : GUIDANCE_GATHER;
    }
    if (variant->guidance == GUIDANCE_USE)
        TRY(merge_profile(project, variant));
    mark_due(project, variant);
    return lay_out(project, variant);
}

static const struct step *next_step(const struct project *project, const struct variant *variant)
{
    const struct step_vec *steps = &project->build.steps;
    for (size_t i = 0; i < steps->count && !variant->problem; i++) {
        bool is_ready = variant->states[i] == STEP_DUE;
        for (size_t j = 0; j < i && is_ready; j++) {
            bool is_pending = variant->states[j] == STEP_DUE || variant->states[j] == STEP_RUNNING;
            is_ready = !is_pending || !(step_follows(&steps->items[i], &steps->items[j]) ||
                                        reads_side_output(&steps->items[i], &steps->items[j]));
        }
        if (is_ready)
            return &steps->items[i];
    }
    return NULL;
}

static struct error *start_steps(struct project *project, struct variant *variant)
{
    for (const struct step *step; launcher_count(project->scratch->launcher) < count_cpus() &&
                                  (step = next_step(project, variant));) {
        AUTO(step_command_deinit) struct step_command command;
        step_command_init(&command, project, variant, step);
        variant->states[step - project->build.steps.items] = STEP_RUNNING;
        TRY(start_job(project, variant, step,
                      (struct launch){ command.path, &command.argv, .env = &command.env }));
    }
    return NULL;
}

struct error *project_build(struct project *project, const struct variant_vec *variants)
{
    vec_foreach (variant, variants)
        TRY(prepare(project, *variant));
    for (;;) {
        vec_foreach (variant, variants)
            TRY(start_steps(project, *variant));
        if (!launcher_count(project->scratch->launcher))
            break;
        finish_job(project, hang_deadline(project));
    }
    vec_foreach (variant, variants) {
        if (!paths_meet(&project->run_reads, &(*variant)->patched))
            (*variant)->digest = variant_digest(project, *variant);
    }
    return NULL;
}
