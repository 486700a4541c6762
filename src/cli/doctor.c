#include "workflow/doctor.h"
#include "base/strbuf.h"
#include "cli/event_choice.h"
#include "cli/reading.h"
#include "present/json.h"
#include "workflow/doctor_counters.h"

static void write_checks(const struct doctor_report *doctor_report, const struct terminal *terminal)
{
    vec_foreach (check, &doctor_report->checks) {
        AUTO_FREE char *lead = xasprintf("%-4s %-19s", check->works ? "ok" : "no", check->name);
        terminal_paragraph(terminal, check->works ? STYLE_PLAIN : STYLE_WARM, lead, "%s",
                           check->detail);
    }
    terminal_newline(terminal);
}

static void write_text(const struct doctor_report *doctor_report, const struct terminal *terminal)
{
    write_checks(doctor_report, terminal);
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s",
                       doctor_report->can_sample
                           ? "payoff can profile programs here."
                           : "payoff cannot profile here until one of the two "
                             "samplers, perf or ptrace, is allowed.");
}

static void write_json(const struct doctor_report *doctor_report, const struct output *output)
{
    json_t *checks = json_array();
    vec_foreach (check, &doctor_report->checks) {
        json_array_append_new(checks,
                              json_pack("{sssbso}", "name", check->name, "works", check->works,
                                        "detail", json_of_text(check->detail)));
    }
    json_begin_document(&output->notes, stdout);
    json_add_member("can_sample", json_boolean(doctor_report->can_sample), stdout);
    json_add_member("checks", checks, stdout);
    json_end_document(stdout);
}

static struct error *check_set(const struct settings *settings, const struct event_set *set,
                               struct doctor_report *doctor_report)
{
    AUTO(event_plan_deinit) struct event_plan plan;
    event_choice_begin(settings, set->is_group ? EVENTS_COUNTED : EVENTS_SAMPLED, &plan);
    TRY(event_choice_add_set(&plan, set));
    AUTO(strbuf_deinit) struct strbuf absent = { 0 };
    bool has_hardware = false;
    vec_foreach (event, &plan.events) {
        has_hardware |= event->is_hardware && !event->absence;
        if (event->absence)
            strbuf_join(&absent, ", ", event->name);
    }
    const char *detail = arena_printf(
        &doctor_report->arena, "%s %s %s", set->is_group ? "the group" : "the preset",
        absent.count ? "lacks" : "has", absent.count ? strbuf_text(&absent) : "all its events");
    vec_push(&doctor_report->checks, (struct check){ arena_strdup(&doctor_report->arena, set->name),
                                                     has_hardware || !absent.count, detail });
    return NULL;
}

static struct error *check_counters(struct output *output)
{
    AUTO(settings_deinit) struct settings settings = { 0 };
    AUTO(event_plan_deinit) struct event_plan plan = { 0 };
    AUTO(doctor_report_deinit) struct doctor_report doctor_report = { 0 };
    TRY(settings_load(&settings, &output->notes));
    event_choice_begin(&settings, EVENTS_COUNTED, &plan);
    TRY(counter_selftests_run(&plan, &doctor_report));
    doctor_report.can_sample = plan.counters.count;
    vec_foreach (set, &settings.sets)
        TRY(check_set(&settings, set, &doctor_report));
    if (output->is_json) {
        write_json(&doctor_report, output);
        return NULL;
    }
    write_checks(&doctor_report, &output->terminal);
    terminal_paragraph(&output->terminal, STYLE_BOLD, "",
                       "The processor is %s. -e also takes perf's names, libpfm4's and raw codes. "
                       "payoff sim and payoff stat --simulate need no counters.",
                       plan.vocabulary.pmus.processor);
    terminal_notes(&output->terminal, &output->notes);
    return NULL;
}

static struct error *doctor(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    bool checks_counters = false;
    const struct option options[] = {
        { "--counters", NULL, "Check the hardware counters against workloads with known counts",
          .flag = &checks_counters },
        JSON_OPTION(&output),
        { 0 },
    };
    TRY(options_parse(call, options));
    if (call->operands.count)
        return error_usage("doctor checks this machine, and takes no '%s'",
                           call->operands.items[0]);
    TRY(output_begin(&output));
    if (checks_counters)
        return check_counters(&output);

    AUTO(doctor_report_deinit) struct doctor_report doctor_report;
    doctor_report_init(&doctor_report);
    if (output.is_json)
        write_json(&doctor_report, &output);
    else
        write_text(&doctor_report, &output.terminal);
    return NULL;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "Say what works on this machine, and how to enable the rest",
    .examples = "payoff doctor\n"
                "payoff doctor --counters\n"
                "payoff doctor --json",
    .run = doctor,
};
