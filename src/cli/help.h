// The help, made from the tables of commands and options.
#pragma once

#include "cli/options.h"

void help_write_overview(FILE *stream);
void help_write_command(const struct command *command, const struct option *options, FILE *stream);
