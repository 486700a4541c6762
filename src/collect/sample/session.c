#include "collect/sample/session.h"

#include "base/text.h"
#include "collect/aftermath.h"
#include "collect/circumstances.h"
#include "collect/sample/recorder.h"
#include "collect/sample/sampler.h"
#include "run/paths.h"
#include "target/program.h"

struct session {
    const struct session_options *options;
    struct program *program;
    struct run_path claim;
    struct feed *feed;
    struct sampler *sampler;
    unsigned rate;
    struct run_writer *writer;
};

static void session_deinit(struct session *session)
{
    if (session->writer)
        run_writer_destroy(session->writer);
    if (session->sampler)
        session->sampler->type->destroy(session->sampler);
    if (session->program)
        program_destroy(session->program);
    feed_destroy(session->feed);
    run_path_release(&session->claim);
}

static struct error *try_sampler(struct session *session, const struct sampler_type *type)
{
    session->rate = session->options->rate ? session->options->rate : type->default_rate;
    struct sampler_options options = { .rate = session->rate };
    TRY(type->probe());
    return type->create(session->program, &options, session->feed, &session->sampler);
}

static struct error *choose_sampler(struct session *session)
{
    const char *wanted = session->options->sampler;
    if (wanted)
        return try_sampler(session,
                           text_equal(wanted, perf_sampler.name) ? &perf_sampler : &ptrace_sampler);

    AUTO_PTR(error_destroy) struct error *perf_refusal = try_sampler(session, &perf_sampler);
    if (!perf_refusal || perf_refusal->is_usage)
        return take(&perf_refusal);
    AUTO_PTR(error_destroy) struct error *ptrace_refusal = try_sampler(session, &ptrace_sampler);
    if (ptrace_refusal) {
        return error_new("neither sampler works here, so the program was not run. Allow one of "
                         "them:\n  perf: %s\n  ptrace: %s",
                         perf_refusal->message, ptrace_refusal->message);
    }
    feed_note(session->feed, "Sampled with ptrace at %u Hz: %s.", session->rate,
              perf_refusal->message);
    return NULL;
}

static struct error *sample_program(struct session *session)
{
    const struct session_options *options = session->options;
    AUTO(circumstances_deinit) struct circumstances circumstances;
    circumstances_init(&circumstances, options->argv);
    struct run_recording *recording = &circumstances.recording;
    recording->label = options->label;
    recording->collector = session->sampler->type->name;
    recording->rate = session->rate;

    struct recorder_options setup = { *recording, session->program->start_time, &options->catalog };
    struct recorder *recorder = NULL;
    TRY(run_writer_create(session->claim.path, &session->writer));
    TRY(recorder_start(session->writer, session->feed, &setup, &recorder));
    session->sampler->type->run(session->sampler);
    circumstances_conclude(&circumstances, session->program);
    recorder_finish(recorder, *recording);
    return run_writer_finish(session->writer);
}

// An older run at the same path is replaced only once the program has started.
static struct error *start_program(struct session *session, struct session_result *result)
{
    const struct session_options *options = session->options;
    struct error *error = program_create(options->argv, &session->program);
    if (!error) {
        TRY(run_path_claim(options->output, options->argv[0], &session->claim));
        TRY(choose_sampler(session));
        error = program_release(session->program);
    }
    if (error)
        result->exit_status = program_failure_status(error);
    return error;
}

struct error *session_record(const struct session_options *options, struct session_result *result)
{
    *result = (struct session_result){ .exit_status = EXIT_PAYOFF_FAILED };
    AUTO(session_deinit) struct session session = { .options = options, .feed = feed_create() };
    TRY(start_program(&session, result));

    struct error *error = sample_program(&session);
    program_wait(session.program);
    if (!error) {
        aftermath_collect(session.writer, session.claim.path, &options->aftermath);
        error = run_writer_finish(session.writer);
    }
    result->exit_status = session.program->exit_status;
    result->path = xstrdup(session.claim.path);
    return error_advise(error, "The program ran to its end, but the run file lacks some or all "
                               "of it. Make room, or name another place with -o FILE");
}
