// Writes the man page, the bash completion and docs/commands.md from the tables of commands and
// options, while payoff is built. Each format's fixed text is a file beside this one.
#pragma once

#include <stdio.h>

#include "cli/options.h"

// Each writes the part about one command.
void man_write_command(const struct command *command, const struct option_vec *options);
void markdown_write_command(const struct command *command, const struct option_vec *options);
void completion_write_command(const struct command *command, const struct option_vec *options);
