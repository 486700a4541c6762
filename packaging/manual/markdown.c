#include "cli/help.h"
#include "manual.h"

static void write_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void write_prose(const char *text)
{
    write_escaped(text, "\\`*<[|");
}

static void write_options(const struct option_vec *options)
{
    printf("\n| Option | Meaning |\n|---|---|\n");
    vec_foreach (option, options) {
        AUTO_FREE char *term = help_option_term(option);
        printf("| `");
        write_escaped(term, "|");
        printf("` | ");
        write_prose(option->help);
        printf(" |\n");
    }
}

void markdown_write_command(const struct command *command, const struct option_vec *options)
{
    AUTO_FREE char *usage = help_usage(command);
    AUTO_FREE char *description = help_description(command);
    printf("\n## %s\n\n    %s\n\n", command->name, usage);
    write_prose(description);
    putchar('\n');
    if (options->count)
        write_options(options);
    printf("\n```sh\n%s\n```\n", command->examples);
}
