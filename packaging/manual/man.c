#include "cli/help.h"
#include "manual.h"

// So that roff shows every character as it is typed, and takes no line for a request.
static void write_lines(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        switch (*text) {
        case '\\':
            fputs("\\e", stdout);
            break;
        case '-':
            fputs("\\-", stdout);
            break;
        case '\'':
            fputs("\\(aq", stdout);
            break;
        case '\n':
            fputs("\n\\&", stdout);
            break;
        default:
            putchar(*text);
        }
    }
    putchar('\n');
}

void man_write_command(const struct command *command, const struct option_vec *options)
{
    AUTO_FREE char *usage = help_usage(command);
    AUTO_FREE char *description = help_description(command);
    printf(".SS\n");
    write_lines(usage);
    write_lines(description);
    vec_foreach (option, options) {
        AUTO_FREE char *term = help_option_term(option);
        printf(".TP\n.B ");
        write_lines(term);
        write_lines(option->help);
    }
    printf(".PP\nExamples:\n.RS\n.EX\n");
    write_lines(command->examples);
    printf(".EE\n.RE\n");
}
