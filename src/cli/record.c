#include "cli/recording.h"
#include "present/overview_text.h"

static struct error *say_what_was_saved(const struct run *run, const char *path,
                                        const struct terminal *terminal)
{
    struct overview overview = overview_of(run);
    AUTO(strset_deinit) struct strset notes = { 0 };
    overview_add_warnings(run, &notes);
    overview_write_text(&overview, terminal);
    terminal_notes(terminal, &notes);
    terminal_paragraph(terminal, STYLE_PLAIN, "", "Saved %s.  Next: payoff report, payoff advise",
                       path);
    return NULL;
}

static struct error *record(struct invocation *call)
{
    return record_then(call, say_what_was_saved);
}

const struct command record_command = {
    .name = "record",
    .operands = PROGRAM_OPERANDS,
    .summary = "Sample a program into a run file, and no more",
    .details = PROGRAM_DETAILS,
    .examples = "payoff record ./program input.txt\n"
                "payoff record -F 5000 -o fast.payoff -- ./program --size 10\n"
                "payoff record --sampler ptrace make test\n"
                "payoff record -p 1234 --duration 10\n"
                "payoff record -a --delay 5 --duration 2",
    .runs_program = true,
    .run = record,
};
