#include "workflow/stat.h"

#include <math.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "catalog/machine_rows.h"
#include "catalog/mpi_job.h"
#include "control/finish.h"
#include "count/costs.h"
#include "count/tally.h"
#include "target/traceme.h"
#include "workflow/stat_sim.h"

#define POLL_PAUSE_MS 20
#define UNKNOWN_NAME "[unknown]"

// All the runs of the program.
struct counting {
    const struct counting_options *options;
    struct run_path claim;
    struct run_writer *writer; // NULL until the program has started
    struct u32_vec threads;    // of the first run, in order
    struct strset reset_regions;
    off_t input_start; // -1 if standard input cannot be rewound
    int exit_status;
    bool has_failed; // so it is not run again
};

// One of them.
struct repeat {
    uint32_t number; // from 1
    struct watch *watch;
    struct program_tally *tally;
    struct counted_regions regions;
    struct run_info run_info;
    struct readout readout;
};

static void counting_deinit(struct counting *counting)
{
    if (counting->writer)
        run_writer_destroy(counting->writer);
    vec_deinit(&counting->threads);
    strset_deinit(&counting->reset_regions);
    run_path_release(&counting->claim);
}

static void repeat_deinit(struct repeat *repeat)
{
    if (repeat->tally)
        program_tally_destroy(repeat->tally);
    if (repeat->watch)
        watch_destroy(repeat->watch);
    if (repeat->regions.marks)
        marks_destroy(repeat->regions.marks);
    run_info_deinit(&repeat->run_info);
    readout_deinit(&repeat->readout);
}

// The counters start by themselves at the exec, so that none of payoff's own work is counted.
static void follow_timetable(struct repeat *repeat)
{
    struct watch *watch = repeat->watch;
    bool is_wanted = watch_wants_collection(watch);
    if (is_wanted != watch->timetable.is_on) {
        if (watch->program->start_time)
            program_tally_set_collecting(repeat->tally, is_wanted);
        marks_head(repeat->regions.marks)->switches += !watch->end_time;
        watch_note_switch(watch, is_wanted);
        run_info_set_collecting(&repeat->run_info, is_wanted);
    }
    marks_head(repeat->regions.marks)->is_paused = !is_wanted;
    watch_settle(watch);
}

static struct error *prepare(struct counting *counting, struct repeat *repeat)
{
    const struct counting_options *options = counting->options;
    if (!counting->claim.path)
        TRY(job_claim_output(options->output, options->argv[0], &counting->claim));
    pid_t pid = repeat->watch->program->pid;
    TRY(program_tally_create(options->plan, pid, repeat->watch->starts_at_once, &repeat->tally));
    repeat->regions = (struct counted_regions){ marks_create(BOARD_COUNTING), options->plan,
                                                options->region_events, .pid = pid };
    marks_accept_steering(repeat->regions.marks);
    counted_regions_prepare(&repeat->regions);
    run_info_init(&repeat->run_info, options->argv);
    run_info_pause(&repeat->run_info);
    repeat->run_info.recording.label = options->label;
    repeat->run_info.recording.collector = RUN_COLLECTOR_STAT;
    return NULL;
}

static struct error *start(struct counting *counting, struct repeat *repeat)
{
    struct watch_options watch = { .argv = counting->options->argv,
                                   .follows = counting->options->follows,
                                   .when = counting->options->when };
    AUTO_PTR(error_destroy) struct error *problem = NULL;
    struct error *error = watch_create(&watch, &problem, &repeat->watch);
    if (!error) {
        TRY(prepare(counting, repeat));
        watch_begin(repeat->watch);
        follow_timetable(repeat);
        if (repeat->number == counting->options->repeats && !counting->options->models)
            program_hand_over(repeat->watch->program);
        error = program_release(repeat->watch->program);
    }
    if (error)
        counting->exit_status = program_failure_status(error);
    return error;
}

static void follow(struct repeat *repeat)
{
    struct watch *watch = repeat->watch;
    while (!watch->end_time) {
        bool must_give_way = watch_check(watch);
        traceme_release(watch->program->pid, NULL);
        if (must_give_way)
            follow_timetable(repeat);
        else if (watch_must_stop(watch))
            watch_stop(watch);
        else
            poll(&(struct pollfd){ watch->fd, POLLIN, 0 }, 1, POLL_PAUSE_MS);
        program_tally_poll(repeat->tally);
    }
    repeat->regions.end_time = watch->end_time;
    conclude_recording(watch, &repeat->run_info);
}

static void add_figure(struct readout *readout, const char *name, const char *unit, double amount)
{
    readout_add(readout, (struct figure_reading){ .name = name, unit, amount, 1 });
}

// These need no counters at all.
static void read_usage(struct repeat *repeat)
{
    const struct run_recording *recording = &repeat->run_info.recording;
    struct readout *readout = &repeat->readout;
    add_figure(readout, "time", RUN_UNIT_SECONDS, ns_to_seconds((uint64_t)recording->elapsed));
    if (recording->user_time != RUN_UNKNOWN) {
        add_figure(readout, "user_time", RUN_UNIT_SECONDS,
                   ns_to_seconds((uint64_t)recording->user_time));
        add_figure(readout, "system_time", RUN_UNIT_SECONDS,
                   ns_to_seconds((uint64_t)recording->system_time));
    }
    const struct rusage *usage = &repeat->watch->program->usage;
    if (watch_saw_whole_program(repeat->watch))
        add_figure(readout, "context_switches", RUN_UNIT_COUNT,
                   (double)(usage->ru_nvcsw + usage->ru_nivcsw));
}

static void write_threads(struct counting *counting, const struct repeat *repeat,
                          uint32_t recording)
{
    const struct run_recording *facts = &repeat->run_info.recording;
    AUTO(id_map_deinit) struct id_map processes = { 0 };
    AUTO_VEC struct u32_vec tids = { 0 };
    readout_list_threads(&repeat->readout, &tids);
    vec_foreach (tid, &tids) {
        pid_t pid = *readout_threads_find(&repeat->readout.threads, (pid_t)*tid);
        struct run_process process = { .name = UNKNOWN_NAME,
                                       .recording = recording,
                                       .pid = (uint32_t)pid };
        if (pid == repeat->regions.pid) {
            process.name = path_base(facts->program);
            process.command = facts->command;
        }
        uint32_t *id = id_map_get(&processes, (uint64_t)pid, NULL);
        *id = *id ?: run_writer_add(counting->writer, RUN_PROCESSES, &process);
        struct run_thread thread = { .name = process.name,
                                     .process = *id,
                                     .tid = *tid,
                                     .began = RUN_UNKNOWN,
                                     .ended = RUN_UNKNOWN };
        vec_push(&counting->threads, run_writer_add(counting->writer, RUN_THREADS, &thread));
    }
}

static void write_first(struct counting *counting, const struct repeat *repeat)
{
    struct run_writer *writer = counting->writer;
    write_threads(counting, repeat,
                  run_writer_add(writer, RUN_RECORDINGS, &repeat->run_info.recording));
    machine_rows_add_topology(writer, topology_of_host());
    counted_costs_write(&repeat->regions, &repeat->readout, &counting->threads, writer);
    marks_write_notes(repeat->regions.marks, writer);
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec sentences = { 0 };
    event_plan_explain(counting->options->plan, &arena, &sentences);
    vec_foreach (sentence, &sentences)
        run_writer_note(writer, "%s", *sentence);
}

static struct error *write_repeat(struct counting *counting, struct repeat *repeat)
{
    read_usage(repeat);
    bool has_threads = program_tally_read(repeat->tally, &repeat->readout);
    counted_regions_read(&repeat->regions, &repeat->readout);
    vec_foreach (name, &repeat->readout.reset_regions.strings)
        strset_add(&counting->reset_regions, *name, NULL);
    if (!counting->writer) {
        TRY(run_writer_create(counting->claim.path, &counting->writer));
        write_first(counting, repeat);
    }
    AUTO_FREE char *survivors =
        repeat->number == 1 ? watch_describe_survivors(repeat->watch) : NULL;
    if (survivors)
        run_writer_note(counting->writer, "%s", survivors);
    if (!has_threads)
        run_writer_note(counting->writer, "Not every thread's own counts are known: some outlived "
                                          "the program, or ended too fast to follow.");
    if (repeat->readout.has_straddling_regions)
        run_writer_note(counting->writer,
                        "Counting started or stopped in the middle of some regions, so their "
                        "figures are unknown. payoff record can follow that.");
    readout_write(&repeat->readout, &counting->threads, repeat->number, counting->writer);
    run_writer_commit(counting->writer);
    return NULL;
}

static struct error *run_once(struct counting *counting, uint32_t number)
{
    AUTO(repeat_deinit) struct repeat repeat = { .number = number };
    TRY(start(counting, &repeat));
    follow(&repeat);
    const struct program *program = repeat.watch->program;
    counting->has_failed = program->fatal_signal || watch_end_requests(repeat.watch);
    bool is_odd = number > 1 && program->exit_status != counting->exit_status;
    counting->exit_status = program->exit_status;
    if (!is_odd)
        return write_repeat(counting, &repeat);
    run_writer_note(
        counting->writer,
        "Run %u ended with status %d, unlike the first, so it was left out and was the last.",
        number, program->exit_status);
    counting->has_failed = true;
    return NULL;
}

static void rewind_input(struct counting *counting)
{
    struct stat status;
    if (counting->input_start >= 0)
        lseek(STDIN_FILENO, counting->input_start, SEEK_SET);
    else if (fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode))
        run_writer_note(counting->writer, "Standard input is a pipe, so later runs got only what "
                                          "the first left of it. Redirect it from a file.");
}

// The simulator counts what came before a reset too, which the region's time leaves out.
static void withhold_reset_regions(struct counting *counting, struct readout *readout)
{
    vec_foreach (figure, &readout->figures) {
        const char *region = figure->key.region;
        if (region && strset_find(&counting->reset_regions, region) != HASH_ABSENT)
            figure->value.amount = NAN;
    }
    vec_foreach (name, &counting->reset_regions.strings)
        run_writer_note(counting->writer,
                        "The region '%s' was reset, so its simulated counts are unknown. Give the "
                        "part before the reset another name.",
                        *name);
}

static void simulate(struct counting *counting)
{
    const struct counting_options *options = counting->options;
    AUTO(readout_deinit) struct readout readout = { 0 };
    rewind_input(counting);
    AUTO_PTR(error_destroy)
    struct error *error = simulated_read(options, counting->claim.path, &readout, counting->writer);
    if (error) {
        run_writer_note(counting->writer, "There are no simulated counts: %s.", error->message);
        return;
    }
    run_writer_note(
        counting->writer,
        "The program was run once more, under the simulator. Times are those of the native run.");
    withhold_reset_regions(counting, &readout);
    readout_write(&readout, &counting->threads, 0, counting->writer);
}

static struct error *run_all(struct counting *counting)
{
    const struct counting_options *options = counting->options;
    TRY(run_once(counting, 1));
    for (uint32_t number = 2; number <= options->repeats && !counting->has_failed; number++) {
        rewind_input(counting);
        TRY(run_once(counting, number));
    }
    if (options->models && !counting->has_failed)
        simulate(counting);
    else if (options->models)
        run_writer_note(counting->writer,
                        "There are no simulated counts, because the program did not end well.");
    return run_writer_finish(counting->writer);
}

struct error *counting_run(const struct counting_options *options, struct counting_result *result)
{
    AUTO(counting_deinit)
    struct counting counting = {
        .options = options,
        .input_start = lseek(STDIN_FILENO, 0, SEEK_CUR),
        .exit_status = EXIT_PAYOFF_FAILED,
    };
    struct error *error = run_all(&counting);
    *result = (struct counting_result){ counting.exit_status,
                                        error ? NULL : xstrdup(counting.claim.path) };
    return error;
}
