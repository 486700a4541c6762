#include "workflow/record.h"

#include "base/clock.h"
#include "base/text.h"
#include "catalog/mpi_job.h"
#include "catalog/run_info.h"
#include "control/finish.h"
#include "markers/marks.h"
#include "record/preload/preload.h"
#include "record/sampler.h"
#include "record/write/recorder.h"
#include "run/paths.h"
#include "workflow/snapshot_schedule.h"

#define SYSTEM_NAME "system"

struct session {
    const struct session_options *options;
    struct watch *watch;
    struct preload *preload;
    struct marks *marks; // NULL unless payoff starts a program
    struct run_path claim;
    struct feed *feed;
    struct sampler *sampler;
    struct snapshot_scheduler *scheduler; // NULL if no snapshots are taken
    unsigned rate;
    struct run_info run_info;
    struct run_writer *writer;
    struct catalog *catalog;
};

static void session_deinit(struct session *session)
{
    if (session->catalog)
        catalog_destroy(session->catalog);
    if (session->writer)
        run_writer_destroy(session->writer);
    if (session->scheduler)
        scheduler_destroy(session->scheduler);
    if (session->sampler)
        session->sampler->type->destroy(session->sampler);
    if (session->watch)
        watch_destroy(session->watch);
    if (session->preload)
        preload_destroy(session->preload);
    if (session->marks)
        marks_destroy(session->marks);
    run_info_deinit(&session->run_info);
    feed_destroy(session->feed);
    run_path_release(&session->claim);
}

static struct error *try_sampler(struct session *session, const struct sampler_type *type)
{
    session->rate = session->options->rate ? session->options->rate : type->default_rate;
    struct sampler_options options = { .rate = session->rate,
                                       .events = session->options->events,
                                       .omits_timer = session->options->omits_timer };
    return type->create(session->watch, &options, session->feed, &session->sampler);
}

static struct error *choose_sampler(struct session *session)
{
    const char *wanted = session->options->events ? perf_sampler.name : session->options->sampler;
    if (session->watch->scope == WATCH_SYSTEM)
        return error_wrap(try_sampler(session, &perf_sampler), "cannot watch the whole system");
    if (wanted)
        return try_sampler(session,
                           text_equal(wanted, perf_sampler.name) ? &perf_sampler : &ptrace_sampler);

    AUTO_PTR(error_destroy) struct error *perf_refusal = try_sampler(session, &perf_sampler);
    if (!perf_refusal || perf_refusal->is_usage)
        return take(&perf_refusal);
    AUTO_PTR(error_destroy) struct error *ptrace_refusal = try_sampler(session, &ptrace_sampler);
    if (ptrace_refusal) {
        return error_new("neither sampler works here, so %s. Allow one of them:\n"
                         "  perf: %s\n  ptrace: %s",
                         session->watch->program ? "the program was not run"
                                                 : "nothing was recorded",
                         perf_refusal->message, ptrace_refusal->message);
    }
    feed_note(session->feed, "Sampled with ptrace at %u Hz: %s.", session->rate,
              perf_refusal->message);
    return NULL;
}

static const char *subject_name(const struct watch *watch)
{
    if (watch->scope == WATCH_SYSTEM)
        return SYSTEM_NAME;
    return watch->scope == WATCH_PROCESS ? watch->running->name : watch->program->argv[0];
}

static void describe_recording(struct session *session)
{
    static const char *const scopes[] = {
        [WATCH_PROCESS] = RUN_SCOPE_PROCESS,
        [WATCH_SYSTEM] = RUN_SCOPE_SYSTEM,
    };
    const struct watch *watch = session->watch;
    static char *const nothing[] = { SYSTEM_NAME, NULL };
    run_info_init(&session->run_info, watch->program ? watch->program->argv : nothing);
    run_info_pause(&session->run_info);
    struct run_recording *recording = &session->run_info.recording;
    recording->label = session->options->label;
    recording->collector = session->sampler->type->name;
    recording->rate = session->options->omits_timer ? 0 : session->rate;
    recording->scope = scopes[watch->scope];
    if (watch->scope != WATCH_PROGRAM)
        recording->program = subject_name(watch);
    if (watch->running)
        recording->command = watch->running->command;
}

static void switch_collection(struct session *session, bool is_on)
{
    session->sampler->type->set_collecting(session->sampler, is_on);
    watch_note_switch(session->watch, is_on);
    run_info_set_collecting(&session->run_info, is_on);
}

static void follow_timetable(struct session *session)
{
    bool is_wanted = watch_wants_collection(session->watch);
    if (is_wanted != session->watch->timetable.is_on)
        switch_collection(session, is_wanted);
    watch_settle(session->watch);
}

static void follow_to_end(struct session *session)
{
    struct watch *watch = session->watch;
    if (session->options->takes_snapshots && watch->scope != WATCH_SYSTEM)
        session->scheduler = scheduler_create(watch, session->sampler, session->feed,
                                              session->options->allows_long_pause);
    while (!watch->end_time) {
        session->sampler->type->run(session->sampler);
        if (session->scheduler)
            scheduler_attend(session->scheduler);
        follow_timetable(session);
    }
    if (session->scheduler)
        scheduler_finish(session->scheduler);
}

static void note_omissions(struct session *session)
{
    AUTO_FREE char *survivors = watch_describe_survivors(session->watch);
    if (survivors)
        feed_note(session->feed, "%s", survivors);
    if (preload_spared_heap(session->preload))
        feed_note(session->feed,
                  "Heap blocks were not tracked in a program that may confine itself with "
                  "seccomp, so that reading the clock would kill it.");
}

static struct error *collect(struct session *session)
{
    struct sampler *sampler = session->sampler;
    struct recorder_options setup = { session->run_info.recording, session->watch->start_time,
                                      &session->options->catalog, session->marks,
                                      session->preload };
    struct recorder *recorder = NULL;
    TRY(run_writer_create(session->claim.path, &session->writer));
    TRY(recorder_start(session->writer, session->feed, &setup, &recorder));
    session->catalog = recorder_give_catalog(recorder);
    if (session->options->on_start)
        session->options->on_start(&session->options->watch);
    follow_to_end(session);
    sampler->type->finish(sampler);
    note_omissions(session);
    conclude_recording(session->watch, &session->run_info);
    if (session->scheduler)
        scheduler_discount(session->scheduler, &session->run_info.recording);
    recorder_finish(recorder, session->run_info.recording);
    if (preload_messages(session->preload))
        job_write_messages(session->writer, preload_messages(session->preload));
    return run_writer_finish(session->writer);
}

static void preload_library(struct session *session)
{
    if (session->options->omits_heap || session->watch->scope != WATCH_PROGRAM)
        return;
    succeeded(preload_enable(session->preload, session->watch->program, CHANNEL_TRACKS_HEAP));
}

static void count_messages(struct session *session)
{
    if (!job_rank_here().ranks || session->watch->scope != WATCH_PROGRAM)
        return;
    AUTO_PTR(error_destroy)
    struct error *error =
        preload_enable(session->preload, session->watch->program, CHANNEL_COUNTS_MESSAGES);
    if (error)
        feed_note(session->feed, "MPI messages were not counted: %s.", error->message);
}

static void offer_markers(struct session *session)
{
    if (!session->watch->program)
        return;
    session->marks = marks_create(BOARD_SAMPLING);
    marks_accept_steering(session->marks);
    feed_use_marks(session->feed, session->marks);
}

static struct error *prepare(struct session *session, struct session_result *result)
{
    AUTO_PTR(error_destroy) struct error *problem = NULL;
    struct watch_options watch = session->options->watch;
    session->preload = preload_create();
    watch.before_exec = preload_hook(session->preload);
    struct error *error = watch_create(&watch, &problem, &session->watch);
    if (error) {
        result->exit_status = program_failure_status(error);
        return error;
    }
    if (problem)
        feed_note(session->feed, "The recording could not be steered: %s.", problem->message);

    // A process may call itself anything, and the file must still be in this folder.
    AUTO_FREE char *stem = xstrdup(subject_name(session->watch));
    for (char *slash; session->watch->running && (slash = strchr(stem, '/'));)
        *slash = '_';
    TRY(job_claim_output(session->options->output, stem, &session->claim));
    preload_library(session);
    count_messages(session);
    offer_markers(session);
    return choose_sampler(session);
}

// An older run at the same path is replaced only once the program has started.
static struct error *start(struct session *session, struct session_result *result)
{
    describe_recording(session);
    watch_begin(session->watch);
    follow_timetable(session);
    if (!session->watch->program)
        return NULL;
    program_hand_over(session->watch->program);
    struct error *error = program_release(session->watch->program);
    if (error)
        result->exit_status = program_failure_status(error);
    return error;
}

static struct error *add_post_run(struct session *session)
{
    watch_return_signals(session->watch);
    static const struct snapshot_list none;
    post_run_collect(session->writer, session->catalog, session->claim.path,
                     session->scheduler ? scheduler_snapshots(session->scheduler) : &none,
                     &session->options->post_run);
    return run_writer_finish(session->writer);
}

static struct error *explain_loss(struct session *session, struct error *error)
{
    bool has_part = session->writer;
    if (session->writer)
        run_writer_destroy(take(&session->writer));
    has_part = has_part && run_path_has_results(&session->claim);
    return error_advise(error,
                        "%s%s. Make room, check ulimit -f, or name another place with -o FILE",
                        session->watch->program ? "The program ran to its end, but " : "So ",
                        has_part ? "the run file lacks some or all of it" : "nothing was saved");
}

struct error *session_record(const struct session_options *options, struct session_result *result)
{
    *result = (struct session_result){ .exit_status = EXIT_PAYOFF_FAILED };
    AUTO(session_deinit) struct session session = { .options = options, .feed = feed_create() };
    TRY(prepare(&session, result));
    TRY(start(&session, result));

    struct error *error = collect(&session);
    struct program *program = session.watch->program;
    if (program) {
        program_wait(program);
        result->exit_status = program->exit_status;
    }
    if (!error)
        error = add_post_run(&session);
    if (error)
        return explain_loss(&session, error);
    if (!program)
        result->exit_status = EXIT_SUCCESS;
    result->path = xstrdup(session.claim.path);
    return NULL;
}
