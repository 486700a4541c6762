#include "workflow/try.h"

#include <math.h>
#include <signal.h>

#include "cli/reading.h"

#define USUAL_BUDGET 120
#define USUAL_TOLERANCE 1e-6

static void options_deinit(struct try_options *options)
{
    vec_deinit(&options->flags);
    vec_deinit(&options->env);
    vec_deinit(&options->patches);
    vec_deinit(&options->commands);
    vec_deinit(&options->names);
}

static struct error *read_options(struct invocation *call, struct try_options *try,
                                  const char **tolerance)
{
    const struct option options[] = {
        { "--build", "CMD", "Builds the program from scratch, as make -B does",
          .text = &try->build },
        { "--flags", "FLAGS", "Try these compiler flags; may be repeated", .list = &try->flags },
        { "--env", "NAME=VALUE", "Try this variable; may be repeated", .list = &try->env },
        { "--patch", "FILE", "Try this diff, from git diff or diff -u; may be repeated",
          .list = &try->patches },
        { "--versus", "CMD", "Try this command in place of the program; may be repeated",
          .list = &try->commands },
        { "--remedy", "NAME", "Try this one of payoff's remedies; may be repeated",
          .list = &try->names },
        { "--together", NULL, "Try all of those as one change", .flag = &try->is_together },
        { "--exhaustive", NULL, "Time every remedy that fits, whatever the profile says",
          .flag = &try->is_exhaustive },
        { "--input", "FILE", "Standard input for every run (default: none)", .text = &try->input },
        { "--check", "CMD", "Judge each run by this command's status, not by comparing output",
          .text = &try->check },
        { "--tolerance", "X", "The relative difference at which numbers are close (default: 1e-6)",
          .text = tolerance },
        { "--time", "REGEX", "Take the time from the program's own output",
          .text = &try->time_pattern },
        { "--rate", "REGEX", "Take a rate from it instead: more is better",
          .text = &try->rate_pattern },
        { "--budget", "S", "Seconds to spend in all (default: 120)", .seconds = &try->budget },
        { "--output", "FILE", "The run file (default: PROGRAM.N.payoff)", "-o",
          .text = &try->output },
        { "--format", TEXT_FORMATS, "Write Markdown, for a pull request", .text = &try->format },
        { "--json", NULL, "Write JSON", .flag = &try->is_json },
        { "--quiet", NULL, "Show no progress", "-q", .flag = &try->is_quiet },
        { 0 },
    };
    return options_parse(call, options);
}

static struct error *check_candidates(const struct try_options *try)
{
    if (try->flags.count && !try->build)
        return error_usage("--flags needs to know how the program is built. Add --build CMD, such "
                           "as --build 'make -B'");
    vec_foreach (setting, &try->env) {
        if (!strchr(*setting, '=') || **setting == '=')
            return error_usage("--env needs NAME=VALUE, not '%s'", *setting);
    }
    vec_foreach (command, &try->commands) {
        if (!(*command)[strspn(*command, " \t\n")])
            return error_usage("--versus needs a command");
    }
    if (try->is_together && (try->commands.count > 1 || !try_options_count_own(try)))
        return error_usage("--together joins what --flags, --env, --patch, --remedy and one "
                           "--versus give");
    if (try->is_exhaustive && try_options_count_own(try))
        return error_usage("--exhaustive is for payoff's own remedies. Leave it out to try yours");
    return NULL;
}

static struct error *parse(struct invocation *call, struct try_options *try)
{
    const char *tolerance = NULL;
    TRY(read_options(call, try, &tolerance));
    TRY(format_check(try->format, TEXT_FORMATS, try->is_json));
    try->program = call->program;
    if (!try->program)
        return error_usage("name a program to run, as in: payoff try --build 'make -B' ./program");
    char *end = NULL;
    try->tolerance = tolerance ? strtod(tolerance, &end) : USUAL_TOLERANCE;
    if (tolerance && (end == tolerance || *end || !(try->tolerance >= 0) || isinf(try->tolerance)))
        return error_usage("--tolerance needs a number such as 1e-6, not '%s'", tolerance);
    if (try->time_pattern && try->rate_pattern)
        return error_usage("--time and --rate both say what to measure. Give one of them");
    if (try->budget <= 0)
        return error_usage("--budget needs more than 0 seconds");
    return check_candidates(try);
}

static struct error *run(struct invocation *call)
{
    AUTO(options_deinit) struct try_options options = { .budget = USUAL_BUDGET };
    TRY(parse(call, &options));
    bool was_interrupted = false;
    struct error *error = try_program(&options, &was_interrupted);
    call->status = 128 + SIGINT;
    call->has_status = was_interrupted && error;
    return error;
}

const struct command try_command = {
    .name = "try",
    .operands = "[--] PROGRAM [ARG...]",
    .summary = "Make a change in a scratch copy, check the output, and time the gain",
    .details = "With none of --flags, --env, --patch, --versus and --remedy, the profile chooses "
               "what to try. "
               "The program is run many times, in a scratch copy of the current folder. The exit "
               "status is 0 whatever was found, and 125 if the build or the program failed.",
    .examples = "payoff try --build 'make -B' -- ./solver input.txt\n"
                "payoff try --build 'make -B' --patch fix.diff -- ./solver input.txt\n"
                "payoff try --versus 'xz -3 big.tar' --check 'xz -t big.tar.xz' -- xz big.tar",
    .runs_program = true,
    .run = run,
};
