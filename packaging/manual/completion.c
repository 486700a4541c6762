#include "manual.h"

static void write_option(const struct command *command, const char *name, const char *value)
{
    if (name)
        printf("_payoff_values['%s %s']='%s'\n", command->name, name, value ?: "");
}

void completion_write_command(const struct command *command, const struct option_vec *options)
{
    printf("_payoff_operands[%s]='%s'\n", command->name, command->operands);
    vec_foreach (option, options) {
        write_option(command, option->name, option->value);
        write_option(command, option->alias, option->value);
    }
    write_option(command, "--help", NULL);
}
