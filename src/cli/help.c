#include "cli/help.h"

#include "base/text.h"
#include "present/terminal.h"

#define OPTION_COLUMN 26

// Help reads badly as long lines, even in a pipe.
static struct terminal help_terminal(FILE *stream)
{
    struct terminal terminal = terminal_on(stream);
    if (terminal.width == UNLIMITED_WIDTH)
        terminal.width = 80;
    return terminal;
}

static void write_heading(const struct terminal *terminal, const char *heading)
{
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s", heading);
}

static void write_entry(const struct terminal *terminal, int column, const char *term,
                        const char *meaning)
{
    AUTO_FREE char *lead = xasprintf("  %-*s  ", column - 4, term);
    terminal_paragraph(terminal, STYLE_PLAIN, lead, "%s", meaning);
}

static void write_examples(const struct terminal *terminal, const char *examples)
{
    write_heading(terminal, "Examples:");
    for (const char *line = examples; *line; line += strspn(line, "\n")) {
        int length = (int)strcspn(line, "\n");
        fprintf(terminal->stream, "  %.*s\n", length, line);
        line += length;
    }
}

static void write_commands(const struct terminal *terminal, const char *heading, bool runs_program)
{
    write_heading(terminal, heading);
    for (size_t i = 0; i < command_count; i++) {
        if (commands[i]->runs_program == runs_program)
            write_entry(terminal, 14, commands[i]->name, commands[i]->summary);
    }
}

void help_write_overview(FILE *stream)
{
    struct terminal terminal = help_terminal(stream);
    fputs("Usage: payoff [OPTIONS] [--] PROGRAM [ARG...]\n"
          "       payoff COMMAND [OPTIONS] ...\n"
          "       payoff --help | --version\n\n",
          stream);
    terminal_paragraph(&terminal, STYLE_PLAIN, "",
                       "payoff runs an unmodified program once, and says where its time goes, why, "
                       "and what a fix would gain.");
    write_commands(&terminal, "Commands that run a program:", true);
    write_commands(&terminal, "Other commands:", false);
    write_examples(&terminal, "payoff ./program input.txt\n"
                              "payoff report --by line\n"
                              "payoff report --help");
}

char *help_usage(const struct command *command)
{
    return xasprintf("payoff %s [OPTIONS]%s%s", command->name, command->operands[0] ? " " : "",
                     command->operands);
}

char *help_description(const struct command *command)
{
    return xasprintf("%s.%s%s", command->summary, command->details ? " " : "",
                     command->details ?: "");
}

char *help_option_term(const struct option *option)
{
    struct strbuf term = { 0 };
    strbuf_puts(&term, option->alias ?: "");
    strbuf_join(&term, ", ", option->name);
    if (option->value)
        strbuf_join(&term, " ", option->value);
    return strbuf_take(&term);
}

void help_write_command(const struct command *command, const struct option *options, FILE *stream)
{
    struct terminal terminal = help_terminal(stream);
    AUTO_FREE char *usage = help_usage(command);
    AUTO_FREE char *description = help_description(command);
    fprintf(stream, "Usage: %s\n\n", usage);
    terminal_paragraph(&terminal, STYLE_PLAIN, "", "%s", description);
    write_heading(&terminal, "Options:");
    for (const struct option *option = options; option->name; option++) {
        AUTO_FREE char *term = help_option_term(option);
        write_entry(&terminal, OPTION_COLUMN, term, option->help);
    }
    write_entry(&terminal, OPTION_COLUMN, "-h, --help", "Show this help");
    write_examples(&terminal, command->examples);
}
