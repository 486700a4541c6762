#include "try/runner.h"

#include <math.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "try/files.h"
#include "try/guard.h"
#include "try/step_command.h"
#include "try/words.h"

#define COPIED_BYTES (256 * MIB)
#define LEAST_CHECK_SECONDS 60

// The command of one run.
struct invocation_plan {
    const char *path;
    struct string_vec argv;
    struct string_vec env;
    struct string_vec rewritten; // the paths that are to be shadowed where they are spelt out
};

static void plan_deinit(struct invocation_plan *plan)
{
    vec_deinit(&plan->argv);
    vec_deinit(&plan->env);
    vec_deinit(&plan->rewritten);
}

// A pipe can be read only once.
static struct error *keep_input(struct runner *runner, const char *input)
{
    struct stat status;
    if (stat(input, &status) < 0)
        return error_errno("cannot read the --input %s", input);
    runner->input = input;
    if (S_ISDIR(status.st_mode))
        return error_usage("--input needs a file, and %s is a folder", input);
    if (!S_ISFIFO(status.st_mode))
        return NULL;
    runner->input = scratch_file(runner->project->scratch, "input");
    return stream_copy(input, runner->input);
}

struct error *runner_init(struct runner *runner, struct project *project,
                          const struct runner_options *options)
{
    *runner = (struct runner){ project, .options = *options };
    if (options->input)
        TRY(keep_input(runner, options->input));
    const struct scratch *scratch = project->scratch;
    return shadow_init(&runner->shadow, scratch->path, "work", scratch->root, COPIED_BYTES);
}

void runner_deinit(struct runner *runner)
{
    shadow_deinit(&runner->shadow);
    vec_deinit(&runner->installed);
}

void run_result_deinit(struct run_result *result)
{
    if (result->folder)
        tree_remove(result->folder);
    vec_deinit(&result->outputs.items);
}

static struct error *install(struct runner *runner, struct variant *variant)
{
    struct shadow *shadow = &runner->shadow;
    while (runner->installed.count)
        TRY(shadow_restore(shadow, vec_pop(&runner->installed)));
    if (!variant)
        return NULL;
    vec_foreach (path, &variant->patched) {
        const char *patched = shadow_path(&variant->shadow, *path);
        TRY(shadow_install(shadow, *path, ""));
        if (entry_exists(patched))
            TRY(tree_copy(patched, shadow_path(shadow, *path)));
        vec_push(&runner->installed, *path);
    }
    vec_foreach (product, &runner->project->build.products)
        TRY(shadow_install(shadow, product->path, shadow_path(&variant->shadow, product->output)));
    return NULL;
}

// A shell would add its own time to a plain command's.
static void add_command(const char *command, struct arena *arena, struct string_vec *words)
{
    bool is_plain = !strpbrk(command, "|&;<>()$`*?[~#\n") && words_split(command, arena, words) &&
                    words->count && !strchr(words->items[0], '=');
    if (!is_plain) {
        words->count = 0;
        words_for_shell(command, words);
    }
}

// Programs such as xz refuse a link, so a file that the command names must be a real copy.
static struct error *own_named_files(struct runner *runner, const char *argument)
{
    struct shadow *shadow = &runner->shadow;
    AUTO_VEC struct string_vec words = { 0 };
    words_split(argument, &shadow->arena, &words);
    vec_push(&words, argument);
    vec_push(&words, strchrnul(argument, '=') + (strchr(argument, '=') != NULL));
    vec_foreach (word, &words) {
        AUTO_FREE char *real = realpath(*word, NULL);
        AUTO_FREE char *spelt = **word == '/' ? NULL : path_resolve(shadow->root, *word);
        if (real && (text_equal(spelt, real) || path_is_within(real, shadow->root)))
            TRY(shadow_disguise(shadow, real));
    }
    return NULL;
}

// A product may be found through PATH, or by a link from elsewhere.
static const char *find_program(struct runner *runner, const char *name)
{
    const char *found = find_on_path(name, &runner->shadow.arena);
    AUTO_FREE char *real = found ? realpath(found, NULL) : NULL;
    vec_foreach (product, &runner->project->build.products) {
        if (text_equal(product->path, real))
            return shadow_path(&runner->shadow, real);
    }
    return NULL;
}

static struct error *plan_words(struct runner *runner, const struct run_request *request,
                                struct invocation_plan *plan)
{
    struct shadow *shadow = &runner->shadow;
    AUTO_VEC struct string_vec words = { 0 };
    remedy_foreach (remedy, runner->project->remedies, request->remedies) {
        if (remedy->command)
            add_command(remedy->command, &shadow->arena, &words);
    }
    bool is_program = !words.count;
    for (char *const *word = runner->options.program; is_program && *word; word++)
        vec_push(&words, *word);

    const char *product = find_program(runner, words.items[0]);
    if (request->wrapper) {
        words_append(&plan->argv, request->wrapper);
        words.items[0] = product ?: words.items[0];
    } else {
        plan->path = product;
    }
    vec_foreach (word, &words) {
        TRY(own_named_files(runner, *word));
        vec_push(&plan->argv, shadow_rewrite(shadow, *word, &plan->rewritten));
    }
    return NULL;
}

static void plan_environment(struct runner *runner, const struct run_request *request,
                             struct invocation_plan *plan)
{
    const struct scratch *scratch = runner->project->scratch;
    struct shadow *shadow = &runner->shadow;
    struct string_vec *env = &plan->env;
    words_append(env, &scratch->env);
    remedy_foreach (remedy, runner->project->remedies, request->remedies)
        remedy_set_environment(remedy, env, &shadow->arena);
    vec_foreach (setting, env)
        *setting = shadow_rewrite(shadow, *setting, &plan->rewritten);
    env_put(env, arena_printf(&shadow->arena, "PWD=%s", shadow_path(shadow, scratch->root)));
    env_put(env, scratch->tmp_setting);
    if (request->variant && request->variant->guidance == GUIDANCE_GATHER)
        env_put(env, arena_printf(&shadow->arena, "LLVM_PROFILE_FILE=%s/%%m.profraw",
                                  variant_raw_profile(request->variant)));
}

static struct error *plan_run(struct runner *runner, const struct run_request *request,
                              struct invocation_plan *plan)
{
    words_append(&plan->rewritten, &runner->project->scratch->root_names);
    vec_foreach (product, &runner->project->build.products)
        vec_push(&plan->rewritten, product->path);
    plan_environment(runner, request, plan);
    return plan_words(runner, request, plan);
}

static void note_reads(struct runner *runner, const struct guard *guard)
{
    vec_foreach (path, &guard->read.strings)
        strset_add(&runner->project->run_reads, shadow_original(&runner->shadow, *path) ?: *path,
                   NULL);
}

// Gives why the run was not of the code that it was meant to be of, or NULL.
static const char *check_loaded(struct runner *runner, const struct run_request *request,
                                const struct guard *guard)
{
    struct arena *arena = &runner->shadow.arena;
    remedy_foreach (remedy, runner->project->remedies, request->remedies) {
        AUTO_FREE char *library = remedy->preload ? realpath(remedy->preload, NULL) : NULL;
        if (remedy->command)
            return NULL;
        if (library && strset_find(&guard->read, library) == HASH_ABSENT)
            return "the program did not load the library, as one that is linked statically cannot";
    }
    vec_foreach (product, &runner->project->build.products) {
        if (strset_find(&guard->read, product->path) != HASH_ABSENT)
            return arena_printf(arena,
                                "it loaded your own %s, by its full path, and not the one that was "
                                "rebuilt. Run it directly, or have the script use a relative path",
                                product->path);
    }
    vec_foreach (path, &request->variant->patched) {
        if (strset_find(&guard->read, *path) != HASH_ABSENT)
            return arena_printf(arena,
                                "it read your own %s, by its full path, and not the patched "
                                "one",
                                *path);
    }
    return NULL;
}

static void keep_file(struct runner *runner, const char *name, const char *file,
                      struct run_result *result)
{
    struct arena *arena = &runner->shadow.arena;
    struct stat status;
    AUTO_VEC struct string_vec names = { 0 };
    vec_foreach (item, &result->outputs.items) {
        if (text_equal(item->name, name))
            return;
    }
    if (lstat(file, &status) < 0)
        return;
    if (S_ISDIR(status.st_mode))
        folder_list(file, arena, &names);
    vec_foreach (inner, &names)
        keep_file(runner, arena_printf(arena, "%s/%s", name, *inner),
                  arena_printf(arena, "%s/%s", file, *inner), result);
    const char *kept = arena_printf(arena, "%s/%zu", result->folder, result->outputs.items.count);
    if (S_ISREG(status.st_mode) && (link(file, kept) == 0 || succeeded(file_copy(file, kept))))
        vec_push(&result->outputs.items, (struct output_item){ arena_strdup(arena, name), kept });
}

static void keep_files(struct runner *runner, const struct guard *guard, struct run_result *result)
{
    struct shadow *shadow = &runner->shadow;
    vec_foreach (path, &guard->written.strings) {
        const char *name = arena_strdup(&shadow->arena, path_from(*path, shadow->root));
        const char *file = shadow_path(shadow, *path);
        if (!entry_exists(file) && entry_exists(*path))
            vec_push(&result->outputs.items, (struct output_item){ name, NULL });
        else if (!text_equal(*path, shadow->root))
            keep_file(runner, name, file, result);
    }
    vec_foreach (path, &guard->temporaries.strings)
        keep_file(runner, *path, *path, result);
}

// A path within one that was restored is put right by that, and its folder may be gone.
static struct error *restore(struct runner *runner, const struct guard *guard)
{
    vec_foreach (path, &guard->written.strings) {
        bool is_inner = false;
        AUTO_FREE char *folder = xstrdup(*path);
        for (char *slash; !is_inner && (slash = strrchr(folder, '/'));) {
            *slash = '\0';
            is_inner = strset_find(&guard->written, folder) != HASH_ABSENT;
        }
        if (!is_inner)
            TRY(shadow_restore(&runner->shadow, *path));
    }
    const char *tmp = scratch_file(runner->project->scratch, "tmp");
    return mkdir(tmp, 0700) < 0 ? error_errno("cannot create %s", tmp) : NULL;
}

static struct error *run_check(struct runner *runner, struct launch launch,
                               struct run_result *result)
{
    struct scratch *scratch = runner->project->scratch;
    struct arena *arena = &runner->shadow.arena;
    AUTO_VEC struct string_vec argv = { 0 };
    AUTO_VEC struct string_vec env = { 0 };
    struct invocation_plan plan = { .rewritten = scratch->root_names };
    plan_environment(runner, &(struct run_request){ 0 }, &plan);
    env = plan.env;
    words_for_shell(shadow_rewrite(&runner->shadow, runner->options.check, &plan.rewritten), &argv);
    env_put(&env, arena_printf(arena, "PAYOFF_STDOUT=%s", launch.output));
    env_put(&env, arena_printf(arena, "PAYOFF_STDERR=%s", launch.errors));
    env_put(&env, arena_printf(arena, "PAYOFF_STATUS=%d", result->outcome.status));
    launch = (struct launch){ .argv = &argv,
                              .env = &env,
                              .folder = launch.folder,
                              .input = launch.output,
                              .output = scratch_file(scratch, "check.log"),
                              .handler = guard_judge,
                              .context = launch.context };
    struct outcome outcome;
    TRY(launcher_run(scratch->launcher, &launch, scratch_deadline_in(scratch, LEAST_CHECK_SECONDS),
                     &outcome));
    AUTO_FREE char *how = outcome_describe(&outcome);
    if (outcome.ending != ENDED_BY_ITSELF && scratch_seconds_left(scratch) <= 0)
        result->outcome.ending = outcome.ending;
    if (outcome.status) {
        result->check_failure = arena_printf(arena, "the check %s", how);
        result->log = log_tail(launch.output, arena);
    }
    return NULL;
}

static void read_cost(struct runner *runner, const struct launch *launch, struct run_result *result)
{
    const struct figure_reader *reader = runner->options.figure;
    result->cost = result->outcome.seconds;
    if (!reader->pattern)
        return;
    double figure = figure_reader_read(reader, launch->output);
    if (isnan(figure))
        figure = figure_reader_read(reader, launch->errors);
    result->cost = reader->is_rate ? 1 / figure : figure;
    if (!(figure > 0) || !isfinite(figure)) {
        result->problem = arena_printf(&runner->shadow.arena,
                                       "it printed no number above 0 that matches the %s '%s'",
                                       reader->is_rate ? "--rate" : "--time", reader->pattern);
        result->log = log_tail(launch->output, &runner->shadow.arena);
    }
}

static const char *find_problem(struct runner *runner, const struct run_request *request,
                                const struct guard *guard, const struct outcome *outcome)
{
    struct arena *arena = &runner->shadow.arena;
    AUTO_FREE char *how = outcome_describe(outcome);
    // A profile's experiments run copies of the program in another folder, where writes must fail.
    if (guard->trespass && !request->wrapper)
        return arena_printf(arena,
                            "%s. A run may write only within the current folder, which is copied, "
                            "and to temporary files. Point it there, or run payoff in a folder "
                            "above",
                            guard->trespass->message);
    if (outcome->ending != ENDED_BY_ITSELF || outcome->status >= EXIT_PAYOFF_FAILED)
        return arena_printf(arena, "it %s", how);
    return request->is_watched && request->variant ? check_loaded(runner, request, guard) : NULL;
}

static struct error *conclude(struct runner *runner, const struct run_request *request,
                              const struct launch *launch, struct run_result *result)
{
    struct guard *guard = launch->context;
    result->problem = find_problem(runner, request, guard, &result->outcome);
    result->outputs.status = result->outcome.status;
    if (result->problem || result->outcome.status)
        result->log = log_tail(launch->errors, &runner->shadow.arena);
    if (result->problem || request->wrapper)
        return NULL;
    if (request->is_watched && !request->variant)
        note_reads(runner, guard);
    vec_push(&result->outputs.items, (struct output_item){ STANDARD_OUTPUT, launch->output });
    vec_push(&result->outputs.items, (struct output_item){ STANDARD_ERROR, launch->errors });
    if (!result->outcome.status || runner->options.check)
        read_cost(runner, launch, result);
    else
        result->cost = runner->options.figure->pattern ? NAN : result->outcome.seconds;
    if (runner->options.check)
        return run_check(runner, *launch, result);
    keep_files(runner, guard, result);
    return NULL;
}

struct error *runner_run(struct runner *runner, const struct run_request *request,
                         struct run_result *result)
{
    struct scratch *scratch = runner->project->scratch;
    struct shadow *shadow = &runner->shadow;
    *result = (struct run_result){ .folder = scratch_file(scratch, "run%u", runner->runs++) };
    if (mkdir(result->folder, 0700) < 0)
        return error_errno("cannot create %s", result->folder);
    AUTO(plan_deinit) struct invocation_plan plan = { 0 };
    TRY(install(runner, request->variant));
    TRY(plan_run(runner, request, &plan));

    AUTO(guard_deinit)
    struct guard guard = { shadow, scratch->root, .open_folder = request->wrapper_folder };
    struct launch launch = {
        .path = plan.path,
        .argv = &plan.argv,
        .env = &plan.env,
        .folder = shadow_path(shadow, scratch->root),
        .input = runner->input,
        .output = arena_printf(&shadow->arena, "%s/stdout", result->folder),
        .errors = arena_printf(&shadow->arena, "%s/stderr", result->folder),
        .level = request->is_watched ? INTERCEPT_ALL : INTERCEPT_WRITES,
        .handler = guard_judge,
        .context = &guard,
    };
    TRY(launcher_run(scratch->launcher, &launch, scratch_deadline_in(scratch, request->timeout),
                     &result->outcome));
    TRY(conclude(runner, request, &launch, result));
    return restore(runner, &guard);
}
