#include "cli/recording.h"

#include <limits.h>
#include <signal.h>

#include "analyze/stored_model.h"
#include "base/clock.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/event_choice.h"
#include "cli/job_summary.h"
#include "cli/options.h"
#include "run/source_map.h"
#include "target/mpi_rank.h"
#include "target/program.h"
#include "workflow/record.h"

#define HIGHEST_RATE 100000
#define USUAL_BUDGET 8

// So many of the first options are for payoff run alone.
#define MEASURING_OPTIONS 4

static void session_options_deinit(struct session_options *options)
{
    vec_deinit(&options->catalog.user_code);
    vec_deinit(&options->catalog.source_map);
    vec_deinit(&options->post_run.experiments.functions);
    vec_deinit(&options->post_run.experiments.variants);
}

// The options that are checked or converted before the session gets them.
struct wishes {
    struct sampling_choice *events;
    bool is_quiet;
    bool omits_snapshots;
    bool has_rate;
    bool has_pid;
    bool has_duration;
    unsigned pid;
    double delay;
    double duration;
};

static struct error *read_options(struct invocation *call, struct session_options *session,
                                  struct wishes *wishes)
{
    const struct option options[] = {
        { "--budget", "S", "Seconds to spend measuring once the program ends (default: 8)",
          .seconds = &session->post_run.budget },
        { "--function", "NAME",
          "Experiment on this function's loops, not the hottest; may be repeated",
          .list = &session->post_run.experiments.functions },
        { "--variant", "A+B", "Time this variant of each loop too; may be repeated",
          .list = &session->post_run.experiments.variants },
        { "--no-snapshots", NULL, "Take no copy of the program, and so time and simulate no loop",
          .flag = &wishes->omits_snapshots },
        { "--large-snapshots", NULL, "Take a copy even if that pauses the program for over 0.1 s",
          .flag = &session->allows_long_pause },
        { "--output", "FILE",
          "The run file (default: PROGRAM.N.payoff), or a folder/ for a job's ranks", "-o",
          .text = &session->output },
        { "--note", "TEXT", "A label for the run", .text = &session->label },
        { "--rate", "HZ", "Samples for each CPU second (default: 1000, or 250 with ptrace)", "-F",
          .number = &session->rate, .is_given = &wishes->has_rate },
        { "--event", "EVENT,...", "Sample on these events: see payoff doctor --counters", "-e",
          .list = &wishes->events->lists },
        { "--preset", "NAME", "Sample on a set of events, such as assess or branching",
          .list = &wishes->events->presets },
        { "--group", "GROUP", "Sample on the events of a group of payoff stat", "-g",
          .list = &wishes->events->groups },
        { "--sampler", "perf|ptrace", "Default: perf, and ptrace where that is refused",
          .text = &session->sampler },
        { "--pid", "PID", "Sample this running process and its descendants", "-p",
          .number = &wishes->pid, .is_given = &wishes->has_pid },
        { "--all", NULL, "Sample every CPU; with -p, keep only that process tree and idle time",
          "-a", .flag = &session->watch.is_system_wide },
        { "--follow", NULL, FOLLOW_HELP, .flag = &session->watch.follows },
        { "--delay", "S", "Start collecting after S seconds", .seconds = &wishes->delay },
        { "--duration", "S", "Collect for S seconds; a program then runs on to its end",
          .seconds = &wishes->duration, .is_given = &wishes->has_duration },
        { "--paused", NULL, "Collect nothing until payoff ctl resume",
          .flag = &session->watch.when.is_paused },
        { "--user-code", "GLOB", "Count these source files as yours; may be repeated",
          .list = &session->catalog.user_code },
        { "--source-map", "OLD=NEW", "Look in NEW for sources that were built in OLD",
          .list = &session->catalog.source_map },
        { "--no-heap", NULL, "Do not track heap blocks", .flag = &session->omits_heap },
        { "--no-source", NULL, "Keep source text out of the run file",
          .flag = &session->catalog.omits_source },
        { "--quiet", NULL, "Print nothing but errors", "-q", .flag = &wishes->is_quiet },
        { 0 },
    };
    return options_parse(call, session->post_run.measures ? options : options + MEASURING_OPTIONS);
}

static struct error *check_sampling(const struct session_options *session,
                                    const struct wishes *wishes)
{
    if (wishes->has_rate && (!session->rate || session->rate > HIGHEST_RATE))
        return error_usage("-F needs a rate from 1 to %d, not %u", HIGHEST_RATE, session->rate);
    bool is_ptrace = text_equal(session->sampler, "ptrace");
    if (session->sampler && !text_equal(session->sampler, "perf") && !is_ptrace)
        return error_usage("--sampler is perf or ptrace, not '%s'", session->sampler);
    if (is_ptrace && session->watch.is_system_wide)
        return error_usage(
            "the ptrace sampler cannot watch the whole system. Drop -a or --sampler");
    return NULL;
}

static struct error *choose_watch(const struct invocation *call, const struct wishes *wishes,
                                  struct watch_options *watch)
{
    if (wishes->has_pid && (!wishes->pid || wishes->pid > INT_MAX))
        return error_usage("-p needs the id of a process, not %u", wishes->pid);
    watch->argv = call->program;
    watch->pid = (pid_t)wishes->pid;
    watch->when.delay = (uint64_t)(wishes->delay * (double)NS_PER_S);
    watch->when.duration = (uint64_t)(wishes->duration * (double)NS_PER_S);
    if (!watch->argv && !watch->pid && !watch->is_system_wide)
        return error_usage("name a program to run, as in: payoff %s ./program; or a running one, "
                           "with -p PID",
                           call->command->name);
    if (watch->follows && (watch->pid || watch->is_system_wide))
        return error_usage("--follow is for a program that payoff starts. Drop it, or -p and -a");
    if (wishes->has_duration && !watch->when.duration)
        return error_usage("--duration needs more than 0 seconds. Leave it out for no limit");
    if (watch->when.is_paused && watch->when.delay)
        return error_usage("--paused and --delay both say when to start. Give one of them");
    return NULL;
}

// The main job keeps its timer, because its advice rests on time.
static struct error *choose_events(struct sampling_choice *events, struct session_options *session)
{
    if (!events->lists.count && !events->presets.count && !events->groups.count)
        return NULL;
    if (text_equal(session->sampler, "ptrace"))
        return error_usage("the ptrace sampler has only a timer. Drop --sampler, or the events");
    session->events = &events->plan;
    session->omits_timer = !session->post_run.measures;
    return sampling_choice_plan(events, session->watch.is_system_wide);
}

static struct error *parse(struct invocation *call, struct session_options *session,
                           struct sampling_choice *events, bool *is_quiet)
{
    struct wishes wishes = { .events = events };
    session->post_run = (struct post_run_options){ call->command == &run_command, USUAL_BUDGET,
                                                   .list_forms = stored_model_list_forms };
    TRY(read_options(call, session, &wishes));
    TRY(choose_watch(call, &wishes, &session->watch));
    TRY(check_sampling(session, &wishes));
    TRY(choose_events(events, session));
    TRY(experiments_check(&session->post_run.experiments));
    session->takes_snapshots =
        session->post_run.measures && session->post_run.budget > 0 && !wishes.omits_snapshots;
    if (!session->watch.argv || session->watch.is_system_wide)
        session->catalog.source_claim = CLAIMED_BY_BINARY;
    *is_quiet = wishes.is_quiet;
    return source_map_check(&session->catalog.source_map);
}

// With no program at work, nothing else shows that payoff is, or how to end it.
static void say_what_began(const struct watch_options *watch)
{
    if (watch->argv || !isatty(STDERR_FILENO))
        return;
    struct terminal terminal = terminal_on(stderr);
    terminal_paragraph(&terminal, STYLE_DIM, "", "Recording, as process %d. Ctrl-C ends it.",
                       getpid());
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
    AUTO(sampling_choice_deinit) struct sampling_choice events = { 0 };
    TRY(parse(call, &options, &events, &is_quiet));
    if (!is_quiet) {
        struct terminal errors = terminal_on(stderr);
        terminal_notes(&errors, &events.notes);
        progress_enable();
        options.on_start = say_what_began;
    }

    struct session_result result;
    struct error *error = session_record(&options, &result);
    AUTO_FREE char *path = result.path;
    call->status = result.exit_status ?: path ? EXIT_SUCCESS : EXIT_PAYOFF_FAILED;
    call->has_status = true;
    const struct command *meant = call->program ? command_meant(call->program[0]) : NULL;
    if (error && result.exit_status == EXIT_NOT_FOUND && meant && call->program == call->arguments)
        return error_advise(error, "Did you mean payoff %s?", meant->name);
    if (error || is_quiet)
        return error;
    return job_rank_here().ranks > 1
               ? job_summary_show(path, options.post_run.budget + USUAL_BUDGET, epilogue)
               : recording_show(path, epilogue);
}
