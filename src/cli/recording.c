#include "cli/recording.h"

#include <signal.h>

#include "analyze/stored_model.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/options.h"
#include "collect/sample/session.h"
#include "run/source_map.h"
#include "target/program.h"

#define HIGHEST_RATE 100000
#define USUAL_BUDGET 8

static void session_options_deinit(struct session_options *options)
{
    vec_deinit(&options->catalog.user_code);
    vec_deinit(&options->catalog.source_map);
}

static struct error *parse(struct invocation *call, struct session_options *session, bool *is_quiet)
{
    bool has_rate = false;
    session->aftermath = (struct aftermath_options){ call->command == &run_command, USUAL_BUDGET,
                                                     stored_model_list_forms };
    const struct option options[] = {
        { "--budget", "S", "Seconds to spend measuring once the program ends (default: 8)",
          .seconds = &session->aftermath.budget },
        { "--output", "FILE", "The run file (default: PROGRAM.N.payoff)", "-o",
          .text = &session->output },
        { "--note", "TEXT", "A label for the run", .text = &session->label },
        { "--rate", "HZ", "Samples for each CPU second (default: 1000, or 250 with ptrace)", "-F",
          .number = &session->rate, .is_given = &has_rate },
        { "--sampler", "perf|ptrace", "Default: perf, and ptrace where that is refused",
          .text = &session->sampler },
        { "--user-code", "GLOB", "Count these source files as yours; may be repeated",
          .list = &session->catalog.user_code },
        { "--source-map", "OLD=NEW", "Look in NEW for sources that were built in OLD",
          .list = &session->catalog.source_map },
        { "--no-source", NULL, "Keep source text out of the run file",
          .flag = &session->catalog.omits_source },
        { "--quiet", NULL, "Print nothing but errors", "-q", .flag = is_quiet },
        { 0 },
    };
    TRY(options_parse(call, session->aftermath.measures ? options : options + 1));
    session->argv = call->program;
    if (!session->argv)
        return error_usage("name a program to run, as in: payoff %s ./program",
                           call->command->name);
    if (has_rate && (!session->rate || session->rate > HIGHEST_RATE))
        return error_usage("-F needs a rate from 1 to %d, not %u", HIGHEST_RATE, session->rate);
    if (session->sampler && !text_equal(session->sampler, "perf") &&
        !text_equal(session->sampler, "ptrace"))
        return error_usage("--sampler is perf or ptrace, not '%s'", session->sampler);
    return source_map_check(&session->catalog.source_map);
}

struct error *recording_show(const char *path, recording_epilogue *epilogue)
{
    // A closed pipe on standard error must not replace the program's status with a signal.
    signal(SIGPIPE, SIG_IGN);
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(run_load(&(struct string_vec){ .items = &path, .count = 1 }, &run));
    struct terminal terminal = terminal_on(stderr);
    return epilogue(run, path, &terminal);
}

struct error *record_then(struct invocation *call, recording_epilogue *epilogue)
{
    AUTO(session_options_deinit) struct session_options options = { 0 };
    bool is_quiet = false;
    TRY(parse(call, &options, &is_quiet));
    if (!is_quiet)
        progress_enable();

    struct session_result result;
    struct error *error = session_record(&options, &result);
    AUTO_FREE char *path = result.path;
    call->status = result.exit_status;
    call->has_status = true;
    const struct command *meant = command_meant(options.argv[0]);
    if (error && result.exit_status == EXIT_NOT_FOUND && meant && call->program == call->arguments)
        return error_advise(error, "Did you mean payoff %s?", meant->name);
    return error || is_quiet ? error : recording_show(path, epilogue);
}
