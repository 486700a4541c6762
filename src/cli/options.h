// Command-line options. One table feeds both the parser and the help.
#pragma once

#include "cli/command.h"

// Exactly one of the pointers is set, and says what kind of option it is.
struct option {
    const char *name;  // "--by" or "-o"
    const char *value; // what the help calls its value; NULL for a flag
    const char *help;
    const char *alias; // may be NULL

    bool *flag;
    const char **text;
    unsigned *number;
    double *seconds;
    struct string_vec *list; // one that may be given many times
    bool *is_given;          // may be set beside any of those
};

VEC_TYPE(option_vec, struct option);

// Parses the call's arguments by `options`, which end with one that has no name.
// For --help it prints the command's help and exits.
MUST_CHECK struct error *options_parse(struct invocation *call, const struct option *options);

// Adds a command's options to `options`. Only their texts may be used.
void options_list(const struct command *command, struct option_vec *options);
