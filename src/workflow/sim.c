#include "workflow/sim.h"

#include <poll.h>
#include <sys/personality.h>

#include "base/clock.h"
#include "catalog/machine_rows.h"
#include "catalog/mpi_job.h"
#include "catalog/run_info.h"
#include "simulate/count_writer.h"
#include "simulate/supervise/supervisor.h"
#include "target/own_signals.h"
#include "target/program.h"
#include "target/survivors.h"
#include "target/traceme.h"

#define QUERY_PERSONALITY 0xffffffff
#define BETWEEN_COMMITS NS_PER_S
#define PATIENCE_WITH_SURVIVORS (10 * NS_PER_S)

struct simulation {
    const struct simulation_options *options;
    struct program *program;
    bool has_fixed_addresses;
    struct run_path claim;
    struct spaces *spaces;
    struct sim_region *region;
    struct marks *marks;
    struct supervisor *supervisor;
    struct run_info run_info;

    // These come into being once the program has started.
    struct run_writer *writer;
    struct catalog *catalog;
    struct count_writer *count_writer;
    uint32_t recording;
    uint64_t next_commit;

    struct error *write_failure;
    struct error *trouble; // the first
};

static void simulation_deinit(struct simulation *simulation)
{
    if (simulation->supervisor)
        supervisor_destroy(simulation->supervisor);
    if (simulation->writer) {
        count_writer_destroy(simulation->count_writer);
        catalog_destroy(simulation->catalog);
        run_writer_destroy(simulation->writer);
    }
    if (simulation->region)
        sim_region_destroy(simulation->region);
    if (simulation->program)
        program_destroy(simulation->program);
    if (simulation->marks)
        marks_destroy(simulation->marks);
    spaces_destroy(simulation->spaces);
    run_info_deinit(&simulation->run_info);
    run_path_release(&simulation->claim);
    error_destroy(simulation->write_failure);
    error_destroy(simulation->trouble);
}

// Not before the program has started, as it replaces an older run at the same path.
static bool open_run(struct simulation *simulation)
{
    const struct simulation_options *options = simulation->options;
    if (simulation->writer || simulation->write_failure)
        return simulation->writer;
    simulation->write_failure = run_writer_create(simulation->claim.path, &simulation->writer);
    if (simulation->write_failure)
        return false;
    struct run_writer *writer = simulation->writer;
    simulation->recording = run_writer_add(writer, RUN_RECORDINGS, &simulation->run_info.recording);
    machine_rows_add_topology(writer, topology_of_host());
    simulation->catalog = catalog_create(writer, &options->catalog);
    simulation->count_writer =
        count_writer_create(writer, simulation->catalog, &options->plan, simulation->recording);
    count_writer_use_marks(simulation->count_writer, simulation->marks);
    run_writer_commit(writer);
    return true;
}

static void on_results(void *context, const struct sim_results *results)
{
    struct simulation *simulation = context;
    if (!open_run(simulation))
        return;
    count_writer_add(simulation->count_writer, results);
    if (clock_now() >= simulation->next_commit) {
        run_writer_commit(simulation->writer);
        simulation->next_commit = clock_now() + BETWEEN_COMMITS;
    }
}

static void on_remark(void *context, const char *text)
{
    struct simulation *simulation = context;
    if (open_run(simulation))
        run_writer_note(simulation->writer, "%s", text);
}

static void on_trouble(void *context, struct error *error)
{
    struct simulation *simulation = context;
    if (open_run(simulation))
        run_writer_note(simulation->writer, RUN_NOTE_INCOMPLETE ": %s.", error->message);
    if (simulation->trouble)
        error_destroy(error);
    else
        simulation->trouble = error;
}

// With the same addresses every time, the counts repeat from run to run.
static struct error *create_program(struct simulation *simulation)
{
    unsigned long former = (unsigned long)personality(QUERY_PERSONALITY);
    simulation->has_fixed_addresses = personality(former | ADDR_NO_RANDOMIZE) >= 0;
    struct error *error =
        program_create(simulation->options->argv, (struct program_hook){ 0 }, &simulation->program);
    personality(former);
    return error;
}

static struct error *start_supervisor(struct simulation *simulation)
{
    if (simulation->options->region)
        simulation->region = sim_region_create(simulation->options->region);
    simulation->marks = marks_create(BOARD_SIMULATING);
    struct supervisor_options options = {
        .plan = &simulation->options->plan,
        .spaces = simulation->spaces,
        .region = simulation->region,
        .marks = simulation->marks,
        .client = { on_results, on_trouble, on_remark, .context = simulation },
    };
    simulation->supervisor = supervisor_create(&options);
    return error_wrap(supervisor_follow(simulation->supervisor, simulation->program->pid),
                      "the simulator needs ptrace, so the program was not run");
}

static void attend(void *context)
{
    while (supervisor_attend(context))
        continue;
}

static struct error *claim_output(const struct simulation_options *options, struct run_path *claim)
{
    return options->is_scratch ? run_path_claim(options->output, options->argv[0], claim)
                               : job_claim_output(options->output, options->argv[0], claim);
}

static struct error *start_program(struct simulation *simulation, struct simulation_result *result)
{
    const struct simulation_options *options = simulation->options;
    struct error *error = create_program(simulation);
    if (!error) {
        TRY(claim_output(options, &simulation->claim));
        TRY(start_supervisor(simulation));
        program_hand_over(simulation->program);
        error = program_release_traced(simulation->program, attend, simulation->supervisor);
    }
    if (error)
        result->exit_status = program_failure_status(error);
    return error;
}

// With the program gone, signals are payoff's own.
static void follow_survivors(struct supervisor *supervisor)
{
    struct own_signals *signals;
    if (!succeeded(own_signals_create(&signals)))
        return;
    while (!signals->end_requests) {
        bool is_busy = supervisor_attend(supervisor);
        if (supervisor_is_idle(supervisor))
            break;
        if (signals->must_stop)
            own_signals_stop(signals);
        if (!is_busy)
            poll(&(struct pollfd){ signals->fd, POLLIN, 0 }, 1, -1);
        own_signals_read(signals);
    }
    own_signals_destroy(signals);
}

static void note_survivors(struct simulation *simulation)
{
    AUTO_VEC struct pid_vec survivors = { 0 };
    supervisor_list_processes(simulation->supervisor, &survivors);
    AUTO_FREE char *note = survivors_describe(&survivors);
    if (note)
        on_remark(simulation, note);
}

static void follow_program(struct simulation *simulation)
{
    struct program *program = simulation->program;
    struct supervisor *supervisor = simulation->supervisor;
    while (!program_poll(program)) {
        if (supervisor_attend(supervisor))
            continue;
        if (!supervisor_follows_child(supervisor))
            traceme_release(program->pid, NULL);
        int stop_signal = supervisor_job_stop(supervisor);
        if (stop_signal)
            program_share_stop(program, stop_signal);
        poll(&(struct pollfd){ program_fd(program), POLLIN, 0 }, 1, -1);
    }
    run_info_conclude(&simulation->run_info, program);

    supervisor_attend(supervisor);
    if (!simulation->options->follows)
        note_survivors(simulation);
    else if (program->fatal_signal != SIGINT)
        follow_survivors(supervisor);
    supervisor_release(supervisor);
    supervisor_wait_until_idle(supervisor, clock_now() + PATIENCE_WITH_SURVIVORS);
    supervisor_destroy(take(&simulation->supervisor));
}

static struct error *check_region(const struct simulation *simulation)
{
    const char *name = simulation->options->region;
    if (!name || count_writer_has_counts(simulation->count_writer))
        return NULL;
    if (sim_region_exists(simulation->region))
        return error_new("%s was never called. If it was inlined, mark it noinline or name its "
                         "caller",
                         name);
    return error_new("the program has no function %s, and entered no such region. Name it as "
                     "payoff report does; if it was inlined, mark it noinline",
                     name);
}

static void note_region(const struct simulation *simulation)
{
    AUTO(strbuf_deinit) struct strbuf names = { 0 };
    sim_region_describe(simulation->region, &names);
    run_writer_note(simulation->writer, "Only %s and what it calls were counted.",
                    strbuf_text(&names));
}

static struct error *finish_run(struct simulation *simulation)
{
    if (!simulation->writer)
        return take(&simulation->write_failure);
    struct run_writer *writer = simulation->writer;
    struct error *unused_region = check_region(simulation);
    if (unused_region)
        on_trouble(simulation, unused_region);
    else if (simulation->region)
        note_region(simulation);
    if (!simulation->has_fixed_addresses)
        run_writer_note(writer, "Addresses are random here, because personality() is refused, so "
                                "the counts may differ a little from run to run.");
    marks_write_notes(simulation->marks, writer);
    catalog_store_code(simulation->catalog, true);
    run_writer_replace(writer, RUN_RECORDINGS, simulation->recording,
                       &simulation->run_info.recording);
    return run_writer_finish(writer);
}

struct error *simulation_run(const struct simulation_options *options,
                             struct simulation_result *result)
{
    *result = (struct simulation_result){ .exit_status = EXIT_PAYOFF_FAILED };
    AUTO(simulation_deinit)
    struct simulation simulation = { .options = options, .spaces = spaces_create() };
    run_info_init(&simulation.run_info, options->argv);
    simulation.run_info.recording.label = options->label;
    simulation.run_info.recording.collector = "simulator";
    TRY(start_program(&simulation, result));

    open_run(&simulation);
    follow_program(&simulation);
    result->exit_status = simulation.program->exit_status;
    TRY(error_advise(finish_run(&simulation),
                     "The program ran to its end, but the run file lacks some or all of it. Make "
                     "room, or name another place with -o FILE"));
    result->path = xstrdup(simulation.claim.path);
    if (simulation.writer)
        run_writer_sums(simulation.writer, &result->sums);
    return error_wrap(take(&simulation.trouble), "the counts in %s are incomplete", result->path);
}
