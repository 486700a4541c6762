#include "cli/reading.h"
#include "collect/checkup.h"
#include "present/json.h"

static void write_text(const struct checkup *checkup, const struct terminal *terminal)
{
    vec_foreach (check, &checkup->checks) {
        AUTO_FREE char *lead = xasprintf("%-4s %-16s", check->works ? "ok" : "no", check->name);
        terminal_paragraph(terminal, check->works ? STYLE_PLAIN : STYLE_WARM, lead, "%s",
                           check->detail);
    }
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s",
                       checkup->can_sample ? "payoff can profile programs here."
                                           : "payoff cannot profile here until one of the two "
                                             "samplers, perf or ptrace, is allowed.");
}

static void write_json(const struct checkup *checkup, const struct output *output)
{
    json_t *checks = json_array();
    vec_foreach (check, &checkup->checks) {
        json_array_append_new(checks,
                              json_pack("{sssbso}", "name", check->name, "works", check->works,
                                        "detail", json_of_text(check->detail)));
    }
    json_begin_document(&output->notes, stdout);
    json_add_member("can_sample", json_boolean(checkup->can_sample), stdout);
    json_add_member("checks", checks, stdout);
    json_end_document(stdout);
}

static struct error *doctor(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    const struct option options[] = { JSON_OPTION(&output), { 0 } };
    TRY(options_parse(call, options));
    if (call->operands.count)
        return error_usage("doctor checks this machine, and takes no '%s'",
                           call->operands.items[0]);
    TRY(output_begin(&output));

    AUTO(checkup_deinit) struct checkup checkup;
    checkup_init(&checkup);
    if (output.is_json)
        write_json(&checkup, &output);
    else
        write_text(&checkup, &output.terminal);
    return NULL;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "Say what works on this machine, and how to enable the rest",
    .examples = "payoff doctor\n"
                "payoff doctor --json",
    .run = doctor,
};
