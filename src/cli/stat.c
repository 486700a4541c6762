#include <sched.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/event_choice.h"
#include "cli/reading.h"
#include "cli/recording.h"
#include "present/counts_output.h"
#include "present/json.h"
#include "present/overview_text.h"
#include "run/paths.h"
#include "target/program.h"
#include "workflow/stat.h"

#define USUAL_GROUP "BASIC"
#define MOST_REPEATS 10000

// They cost a marker nothing, because they are not read in regions unless they are asked for.
#define USUAL_EVENTS "task-clock,page-faults"

struct request {
    struct counting_options counting;
    struct string_vec event_lists;
    struct string_vec group_lists;
    struct string_vec preset_lists;
    const char *pin;
    double delay;
    double duration;
    bool simulates;
    bool is_quiet;
    struct output output;

    struct settings settings;
    VEC(const struct event_set *) groups;
    struct string_vec metrics;
    struct event_plan plan;
    struct models_plan models;
};

static void request_deinit(struct request *request)
{
    vec_deinit(&request->event_lists);
    vec_deinit(&request->group_lists);
    vec_deinit(&request->preset_lists);
    vec_deinit(&request->groups);
    vec_deinit(&request->metrics);
    output_deinit(&request->output);
    event_plan_deinit(&request->plan);
    settings_deinit(&request->settings);
}

static struct error *parse(struct invocation *call, struct request *request)
{
    struct counting_options *counting = &request->counting;
    const struct option options[] = {
        { "--group", "GROUP,...", "Count these groups, such as FLOPS_DP, MEM or BRANCH", "-g",
          .list = &request->group_lists },
        { "--preset", "NAME", "Count the events of a preset, such as assess",
          .list = &request->preset_lists },
        { "--event", "EVENT,...", "Count these events: see payoff doctor --counters", "-e",
          .list = &request->event_lists },
        { "--simulate", NULL, "Run it once more, and take the groups' counts from the simulator",
          .flag = &request->simulates },
        { "--repeat", "N", "Run it N times, and show means and their spread", "-r",
          .number = &counting->repeats },
        { "--pin", "CPUS", "Keep it to these CPUs, as in 0-3,8", .text = &request->pin },
        { "--follow", NULL, FOLLOW_HELP, .flag = &counting->follows },
        { "--delay", "S", "Start counting after S seconds", .seconds = &request->delay },
        { "--duration", "S", "Count for S seconds; the program then runs on to its end",
          .seconds = &request->duration },
        { "--paused", NULL, "Count nothing until payoff ctl resume, or payoff_resume()",
          .flag = &counting->when.is_paused },
        { "--output", "FILE", "The run file (default: PROGRAM.N.payoff)", "-o",
          .text = &counting->output },
        { "--note", "TEXT", "A label for the run", .text = &counting->label },
        { "--quiet", NULL, "Print nothing but errors", "-q", .flag = &request->is_quiet },
        JSON_OPTION(&request->output),
        CSV_OPTION(&request->output),
        { 0 },
    };
    TRY(options_parse(call, options));
    counting->argv = call->program;
    counting->when.delay = (uint64_t)(request->delay * (double)NS_PER_S);
    counting->when.duration = (uint64_t)(request->duration * (double)NS_PER_S);
    if (!call->program)
        return error_usage("name a program to run, as in: payoff stat ./program; or a run to show");
    if (!counting->repeats || counting->repeats > MOST_REPEATS)
        return error_usage("-r needs a number of runs from 1 to %d", MOST_REPEATS);
    if (counting->when.is_paused && counting->when.delay)
        return error_usage("--paused and --delay both say when to start. Give one of them");
    if (request->simulates &&
        (counting->when.is_paused || counting->when.delay || counting->when.duration))
        return error_usage(
            "the simulator counts from start to end. Drop --paused, --delay or --duration, and "
            "call payoff_pause() or mark a region instead");
    if (request->simulates && request->preset_lists.count)
        return error_usage(
            "a preset names events of the hardware. With --simulate, name a group with -g");
    return NULL;
}

static struct error *add_sets(struct request *request, const char *list, bool are_groups)
{
    struct settings *settings = &request->settings;
    AUTO_VEC struct string_vec names = { 0 };
    TRY(split_list(list, &settings->arena, &names));
    vec_foreach (name, &names) {
        const struct event_set *group;
        TRY(settings_find_set(settings, *name, are_groups, &group));
        vec_push(&request->groups, group);
        if (group->metrics)
            TRY(error_wrap(split_list(group->metrics, &settings->arena, &request->metrics), "%s",
                           group->origin));
    }
    return NULL;
}

static struct error *choose_groups(struct request *request)
{
    vec_foreach (list, &request->group_lists)
        TRY(add_sets(request, *list, true));
    vec_foreach (list, &request->preset_lists)
        TRY(add_sets(request, *list, false));
    bool needs_usual =
        !request->groups.count && (request->simulates || !request->event_lists.count);
    return needs_usual ? add_sets(request, USUAL_GROUP, true) : NULL;
}

// The program inherits it, and only those CPUs' kinds of core need counters.
static struct error *pin(const char *list)
{
    cpu_set_t wanted, granted;
    if (!cpu_list_parse(list, &wanted))
        return error_usage("--pin needs a list of CPUs such as 0-3,8, not '%s'", list);
    if (sched_setaffinity(0, sizeof wanted, &wanted) < 0 ||
        sched_getaffinity(0, sizeof granted, &granted) < 0 || !CPU_EQUAL(&wanted, &granted))
        return error_usage("not all of the CPUs %s are there to be used. lscpu lists them", list);
    return NULL;
}

static struct error *choose_models(struct request *request)
{
    AUTO(strbuf_deinit) struct strbuf models = { 0 };
    vec_foreach (group, &request->groups)
        strbuf_join(&models, ",", (*group)->models ?: "cache");
    request->counting.models = &request->models;
    vec_foreach (event, &request->plan.events) {
        if (event->is_hardware)
            return error_usage("--simulate takes no counts from the hardware. Drop it, or -e %s",
                               event->name);
    }
    return models_plan_init(&(struct models_options){ .models = strbuf_text(&models) },
                            &request->models);
}

static struct error *choose_events(struct request *request)
{
    struct event_plan *plan = &request->plan;
    event_choice_begin(&request->settings, EVENTS_COUNTED, plan);
    TRY(event_choice_add_named(plan, &request->event_lists,
                               "The program was not run. Simulate a group of events instead, as "
                               "in: payoff stat --simulate -g BRANCH"));
    if (request->simulates)
        TRY(choose_models(request));
    for (size_t i = 0; !request->simulates && i < request->groups.count; i++)
        TRY(event_choice_add_set(plan, request->groups.items[i]));
    request->counting.plan = plan;
    request->counting.region_events = (uint32_t)plan->events.count;
    return event_plan_add(plan, USUAL_EVENTS);
}

static struct error *show(struct request *request, const char *path, FILE *stream)
{
    struct strset *notes = &request->output.notes;
    AUTO_PTR(run_destroy) struct run *run = NULL;
    AUTO(counts_deinit) struct counts counts = { 0 };
    TRY(load_runs(&(struct string_vec){ .items = &path, .count = 1 }, notes, &run));
    TRY(counts_init(&counts, run, &request->settings, &request->metrics, notes));
    struct overview overview = overview_of(run);
    struct terminal terminal = terminal_on(stream);
    if (request->output.is_json) {
        json_begin_document(notes, stream);
        json_add_member("run", json_of_overview(&overview), stream);
        counts_write_json(&counts, run, stream);
        json_end_document(stream);
    } else if (request->output.is_csv) {
        counts_write_csv(&counts, stream);
        terminal = terminal_on(stderr);
        if (stream != stderr)
            terminal_notes(&terminal, notes);
    } else {
        overview_write_text(&overview, &terminal);
        counts_write_text(&counts, &terminal);
        terminal_notes(&terminal, notes);
        if (stream == stderr)
            terminal_paragraph(&terminal, STYLE_PLAIN, "", "Saved %s.  Next: payoff stat --json %s",
                               path, path);
    }
    return NULL;
}

static struct error *count(struct invocation *call, struct request *request)
{
    if (request->pin)
        TRY(pin(request->pin));
    TRY(choose_events(request));
    struct counting_result result;
    struct error *error = counting_run(&request->counting, &result);
    AUTO_FREE char *path = result.path;
    call->status = result.exit_status ?: path ? EXIT_SUCCESS : EXIT_PAYOFF_FAILED;
    call->has_status = true;
    // A closed pipe on standard error must not replace the program's status with a signal.
    signal(SIGPIPE, SIG_IGN);
    if (error || request->is_quiet)
        return error;
    return error_wrap(show(request, path, stderr), "showing %s", path);
}

static struct error *stat_program(struct invocation *call)
{
    AUTO(request_deinit) struct request request = { .counting.repeats = 1 };
    TRY(parse(call, &request));
    if (request.output.is_json && request.output.is_csv)
        return error_usage("choose --json or --csv, not both");
    TRY(settings_load(&request.settings, &request.output.notes));
    TRY(choose_groups(&request));
    if (!run_path_names_runs(call->program[0]))
        return count(call, &request);
    if (call->program[1])
        return error_usage("options go before the run: payoff stat --json %s", call->program[0]);
    return show(&request, call->program[0], stdout);
}

const struct command stat_command = {
    .name = "stat",
    .operands = PROGRAM_OPERANDS " | RUN",
    .summary = "Count a program's events: whole, by thread and by marked region",
    .details = PROGRAM_DETAILS " Given a RUN that it made, it shows that again, on standard "
                               "output. payoff report --list names the groups.",
    .examples = "payoff stat -r 5 ./program input.txt\n"
                "payoff stat --pin 0-3 -g FLOPS_DP,MEM ./program\n"
                "payoff stat --simulate -g BRANCH ./program\n"
                "payoff stat --json -g BRANCH program.1.payoff",
    .runs_program = true,
    .run = stat_program,
};
