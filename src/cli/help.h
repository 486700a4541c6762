// The help, made from the tables of commands and options.
#pragma once

#include "cli/options.h"

void help_write_overview(FILE *stream);
void help_write_command(const struct command *command, const struct option *options, FILE *stream);

// Pieces of it that the manual shares, for the caller to free.
char *help_usage(const struct command *command);
char *help_description(const struct command *command);
char *help_option_term(const struct option *option);
