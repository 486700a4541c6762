#include "workflow/try.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "catalog/run_info.h"
#include "present/tries.h"
#include "run/paths.h"
#include "run/writer.h"
#include "try/files.h"
#include "try/patch.h"
#include "try/rebuild.h"
#include "try/words.h"
#include "workflow/try_edits.h"
#include "workflow/try_profile.h"
#include "workflow/try_remedies.h"
#include "workflow/try_report.h"

// For the experiments of each profile: a share of the budget, up to so many seconds.
#define MEASURING_SHARE 0.03
#define MOST_MEASURING_SECONDS 4
#define MOST_USERS_MEASURING_SECONDS 1.5

// What a profile takes beyond the run and the experiments.
#define PROFILE_SECONDS 0.5

#define LEAST_OWN_SHARE 0.1

struct attempt {
    const struct try_options *options;
    struct settings settings;
    struct figure_reader figure;
    struct run_path claim;
    struct scratch scratch;
    struct remedy_vec remedies;
    struct project project;
    struct runner runner;
    struct race race;
    struct try_progress progress;
    double measuring_seconds;
    struct candidate_profile profile; // of the baseline
    struct winners winners;
    struct try_report report;
    struct candidate_vec row_candidates;
};

static void attempt_deinit(struct attempt *attempt)
{
    try_progress_end(&attempt->progress);
    try_report_deinit(&attempt->report);
    vec_deinit(&attempt->row_candidates);
    candidate_profile_deinit(&attempt->profile);
    race_deinit(&attempt->race);
    runner_deinit(&attempt->runner);
    project_deinit(&attempt->project);
    remedies_deinit(&attempt->remedies);
    run_path_release(&attempt->claim);
    scratch_deinit(&attempt->scratch);
    figure_reader_deinit(&attempt->figure);
    settings_deinit(&attempt->settings);
}

static void show_progress(void *context, const char *activity, const struct candidate *candidate)
{
    struct attempt *attempt = context;
    const struct race *race = &attempt->race;
    struct candidate *leader = race->candidates.count ? race_winners(race).best : NULL;
    AUTO(arena_deinit) struct arena arena = { 0 };
    struct try_status status = {
        .activity = activity,
        .subject = candidate && candidate->remedies
                       ? remedies_describe(&attempt->remedies, candidate->remedies, &arena)
                       : "the program as it is",
        .seconds_left = scratch_seconds_left(&attempt->scratch),
    };
    if (leader) {
        status.leader = remedies_describe(&attempt->remedies, leader->remedies, &arena);
        status.speedup = candidate_against(leader, race_baseline(race)).speedup;
    }
    try_progress_show(&attempt->progress, &status);
}

// One that was pasted into a file often lacks it, and patch would refuse that.
static struct error *end_with_newline(const char *path)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    TRY(file_read(path, LARGEST_PATCH, &text));
    if (!text.count || *vec_last(&text) == '\n')
        return NULL;
    strbuf_putc(&text, '\n');
    return file_write(path, text.items, text.count);
}

static struct error *add_users_patch(struct attempt *attempt, const char *path)
{
    struct arena *arena = &attempt->scratch.arena;
    const char *copy = scratch_file(&attempt->scratch, "%zu.diff", attempt->remedies.count);
    TRY(error_wrap(stream_copy(path, copy) ?: end_with_newline(copy), "--patch"));
    if (!find_on_path("patch", arena))
        return error_new("--patch needs the program patch. Install the package of that name");
    vec_push(&attempt->remedies,
             (struct remedy){ path, "--patch", path, .patch = copy, .patch_name = path });
    return NULL;
}

// What a flag of the user's assumes is what the remedy with that flag does.
static struct error *add_users_flags(struct attempt *attempt, const char *flags)
{
    struct arena *arena = &attempt->scratch.arena;
    struct remedy *remedy =
        vec_push(&attempt->remedies, (struct remedy){ flags, "--flags", flags, .is_global = true,
                                                      .tools = EVERY_TOOL });
    if (!words_split(flags, arena, &remedy->flags) || !remedy->flags.count)
        return error_usage("--flags needs flags, with every quote closed, not '%s'", flags);
    remedy->assumes = remedies_assumed_by(&attempt->settings, &remedy->flags, arena);
    return NULL;
}

static struct error *add_users_remedies(struct attempt *attempt)
{
    const struct try_options *options = attempt->options;
    vec_foreach (flags, &options->flags)
        TRY(add_users_flags(attempt, *flags));
    vec_foreach (setting, &options->env) {
        struct remedy remedy = { *setting, "--env", .title = *setting };
        vec_push(&remedy.env, *setting);
        vec_push(&attempt->remedies, remedy);
    }
    vec_foreach (path, &options->patches)
        TRY(add_users_patch(attempt, *path));
    vec_foreach (command, &options->commands)
        vec_push(&attempt->remedies,
                 (struct remedy){ *command, "--versus", *command, .command = *command });
    vec_foreach (name, &options->names)
        TRY(remedies_check_name(&attempt->settings, *name));
    if (try_options_count_own(options) > MOST_REMEDIES)
        return error_usage("at most %d candidates can be tried at once", MOST_REMEDIES);
    return NULL;
}

static struct error *prepare(struct attempt *attempt)
{
    const struct try_options *options = attempt->options;
    const char *pattern = options->time_pattern ?: options->rate_pattern;
    TRY(remedies_load(&attempt->settings, &attempt->scratch.notes));
    if (pattern)
        TRY(figure_reader_init(&attempt->figure, pattern, options->rate_pattern));
    TRY(scratch_init(&attempt->scratch, options->budget));
    TRY(add_users_remedies(attempt));
    attempt->project = (struct project){ &attempt->scratch, .remedies = &attempt->remedies };
    attempt->race = (struct race){ &attempt->project, &attempt->runner,
                                   .is_users = try_options_count_own(options) > 0,
                                   .on_progress = show_progress, .context = attempt };
    attempt->measuring_seconds =
        fmin(MEASURING_SHARE * options->budget,
             attempt->race.is_users ? MOST_USERS_MEASURING_SECONDS : MOST_MEASURING_SECONDS);
    // Only to fail early: a placeholder would be there for the build and the program to see.
    AUTO(run_path_release) struct run_path claim = { 0 };
    return run_path_claim(options->output, options->program[0], &claim);
}

static struct error *learn_baseline(struct attempt *attempt)
{
    const struct try_options *options = attempt->options;
    struct project *project = &attempt->project;
    struct scratch *scratch = &attempt->scratch;
    if (options->build) {
        show_progress(attempt, "Watching the build of", NULL);
        TRY(build_watch(scratch, options->build, &project->build));
        if (scratch_seconds_left(scratch) <= 0)
            return error_new(
                "the build took %.0f s, and left nothing of the budget. Raise --budget",
                project->build.seconds);
    }
    TRY(runner_init(&attempt->runner, project,
                    &(struct runner_options){ options->program, options->input, options->check,
                                              &attempt->figure }));
    TRY(race_begin(&attempt->race, options->tolerance));
    if (options->build)
        TRY(build_narrow(scratch, &project->run_reads, &project->build));
    return race_add_baseline(&attempt->race);
}

static struct error *profile_baseline(struct attempt *attempt, double measuring_seconds)
{
    struct scratch *scratch = &attempt->scratch;
    if (attempt->profile.path)
        return NULL;
    TRY(candidate_profile_init(&attempt->profile, &attempt->race, race_baseline(&attempt->race),
                               measuring_seconds));
    if (attempt->profile.problem && scratch_seconds_left(scratch) > 0)
        strset_printf(&scratch->notes, "The program could not be profiled: %s.",
                      attempt->profile.problem);
    return NULL;
}

static double profile_seconds(const struct attempt *attempt)
{
    return race_run_seconds(&attempt->race) + attempt->measuring_seconds + PROFILE_SECONDS;
}

// The profile also says which sources are hot, and so get the flags.
static struct error *diagnose(struct attempt *attempt, struct symptoms *symptoms)
{
    TRY(profile_baseline(attempt, attempt->measuring_seconds));
    symptoms_find(&attempt->project, attempt->profile.run, &attempt->profile.advice, symptoms);
    project_find_hot_steps(&attempt->project, &symptoms->functions);
    return NULL;
}

// This has to be quick, so experiments are made only if there is a change to explain.
static struct error *search_users(struct attempt *attempt)
{
    const struct try_options *options = attempt->options;
    AUTO(symptoms_deinit) struct symptoms symptoms = { 0 };
    if (options->names.count)
        TRY(diagnose(attempt, &symptoms));
    vec_foreach (name, &options->names)
        TRY(remedies_add_named(&attempt->settings, &attempt->project, &symptoms, *name,
                               &attempt->remedies));
    TRY(search_given(&attempt->race, options->is_together, 2 * profile_seconds(attempt),
                     &attempt->winners));
    return profile_baseline(attempt, attempt->winners.best ? attempt->measuring_seconds : 0);
}

// A program may load the system's copy of a library in place of the one that was built.
static void note_reach(struct attempt *attempt, const struct symptoms *symptoms)
{
    struct strset *notes = &attempt->scratch.notes;
    double share = symptoms_share(symptoms, "code");
    if (!attempt->options->build)
        strset_printf(notes, "Only remedies that need no build were tried. To try flags and "
                             "compilers too, add --build CMD.");
    else if (share < LEAST_OWN_SHARE && symptoms->costliest_module)
        strset_printf(notes,
                      "Only %.0f%% of the time is in code that the build makes, so its flags can "
                      "do little. Most is in %s.",
                      100 * share, symptoms->costliest_module);
}

static struct error *search(struct attempt *attempt)
{
    struct project *project = &attempt->project;
    if (attempt->race.is_users)
        return search_users(attempt);

    AUTO(symptoms_deinit) struct symptoms symptoms = { 0 };
    TRY(diagnose(attempt, &symptoms));
    note_reach(attempt, &symptoms);
    symptoms.suspects_all |= attempt->options->is_exhaustive;
    remedies_choose(&attempt->settings, project, &symptoms, MOST_EDITS, &attempt->remedies);
    if (attempt->profile.run)
        TRY(edits_propose(project, attempt->profile.run, &attempt->remedies));
    if (attempt->options->is_exhaustive)
        return search_all(&attempt->race, &attempt->winners);
    return search_remedies(&attempt->race, profile_seconds(attempt), &attempt->winners);
}

// Flags that do away with no one finding still mend the build, and get a finding of their own.
static void add_build_fix(const struct attempt *attempt, struct try_row *row)
{
    if (!row->is_best || row->fixes.count || text_equal(row->kind, "environment") ||
        text_equal(row->kind, "command") || !attempt->profile.run)
        return;
    const struct run *run = attempt->profile.run;
    AUTO(symptoms_deinit) struct symptoms symptoms = { 0 };
    symptoms_find(&attempt->project, run, &attempt->profile.advice, &symptoms);
    run_foreach (function, &run->functions) {
        if (symptoms.functions.count && function->name == symptoms.functions.items[0].name) {
            vec_push(&row->fixes,
                     (struct try_fix){ TRY_BUILD_CAUSE, function->name,
                                       run->files.items[function->file].path, function->line,
                                       symptoms_share(&symptoms, "code") });
            return;
        }
    }
}

static struct error *explain_rows(struct attempt *attempt)
{
    vec_foreach (row, &attempt->report.rows) {
        const struct candidate *candidate =
            attempt->row_candidates.items[row - attempt->report.rows.items];
        bool has_changed = row->verdict == TRY_FASTER || row->verdict == TRY_SLOWER;
        if (attempt->profile.run && (attempt->race.is_users ? has_changed : row->is_best) &&
            scratch_seconds_left(&attempt->scratch) > race_run_seconds(&attempt->race)) {
            AUTO(candidate_profile_deinit) struct candidate_profile after = { 0 };
            TRY(candidate_profile_init(&after, &attempt->race, candidate,
                                       attempt->measuring_seconds));
            candidate_profile_compare(&attempt->profile, &after, &attempt->scratch.arena, row);
        }
        add_build_fix(attempt, row);
    }
    return NULL;
}

// Where nothing could be sampled, the run holds the tries alone.
static struct error *write_bare_run(struct attempt *attempt)
{
    AUTO_PTR(run_writer_destroy) struct run_writer *writer = NULL;
    unlink(attempt->profile.path);
    TRY(run_writer_create(attempt->profile.path, &writer));
    AUTO(run_info_deinit) struct run_info run_info;
    run_info_init(&run_info, attempt->options->program);
    run_info.recording.collector = "try";
    run_info.recording.is_complete = true;
    run_writer_add(writer, RUN_RECORDINGS, &run_info.recording);
    return run_writer_finish(writer);
}

static struct error *save(struct attempt *attempt)
{
    const char *made = attempt->profile.path;
    if (!attempt->profile.run)
        TRY(write_bare_run(attempt));
    TRY(try_report_store(&attempt->report, made));
    const char *path = attempt->claim.path;
    AUTO_FREE char *draft = xasprintf("%s.%d" RUN_DRAFT_SUFFIX, path, getpid());
    struct error *error = file_copy(made, draft);
    if (!error && rename(draft, path) < 0)
        error = error_errno("cannot create %s", path);
    unlink(draft);
    return error;
}

// The report is worth showing even if it cannot be saved.
static struct error *conclude(struct attempt *attempt)
{
    const struct try_options *options = attempt->options;
    struct error *error = run_path_claim(options->output, options->program[0], &attempt->claim);
    if (!error)
        error = edits_save(&attempt->project, &attempt->winners, attempt->claim.path,
                           &attempt->remedies);
    try_report_make(&attempt->race, &attempt->winners, &attempt->report, &attempt->row_candidates);
    error = error ?: explain_rows(attempt);
    error = error ?: save(attempt);
    try_progress_end(&attempt->progress);
    const char *path = error ? NULL : attempt->claim.path;
    struct terminal terminal = text_equal(options->format, "markdown")
                                   ? terminal_for_markdown(stdout)
                                   : terminal_on(stdout);
    if (options->is_json)
        try_report_write_json(&attempt->report, path, &attempt->scratch.notes, stdout);
    else
        try_report_write_text(&attempt->report, path, &attempt->scratch.notes, &terminal);
    fflush(stdout);
    return error_wrap(error, "saving the run");
}

struct error *try_program(const struct try_options *options, bool *was_interrupted)
{
    AUTO(attempt_deinit) struct attempt attempt = { .options = options };
    TRY(prepare(&attempt));
    if (!options->is_quiet)
        try_progress_begin(&attempt.progress, options->build, options->budget);
    struct error *error = learn_baseline(&attempt);
    error = error ?: search(&attempt);
    error = error ?: conclude(&attempt);
    *was_interrupted = launcher_is_interrupted(attempt.scratch.launcher);
    return error;
}
