// A command, and one call of it. Each command has a small file, and a row in commands.c.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#define EXIT_USAGE 2

struct invocation {
    const struct command *command;
    char **arguments;           // those after the command's name, ending with NULL
    struct string_vec operands; // after parsing: the arguments that are no options
    char **program;             // after parsing, if the command runs one: it and its arguments
    int status;                 // to exit with, if `has_status`
    bool has_status;            // otherwise it follows from the error
    struct option_vec *listing; // if set, the command only lists its options there
};

struct command {
    const char *name;
    const char *operands; // for its usage line
    const char *summary;
    const char *details;  // may be NULL
    const char *examples; // lines
    bool runs_program;    // so options end at the first operand, and a failure exits 125
    struct error *(*run)(struct invocation *call);
};

extern const struct command *const commands[];
extern const size_t command_count;

extern const struct command advise_command;
extern const struct command annotate_command;
extern const struct command data_command;
extern const struct command diff_command;
extern const struct command ctl_command;
extern const struct command doctor_command;
extern const struct command export_command;
extern const struct command import_command;
extern const struct command html_command;
extern const struct command loops_command;
extern const struct command roofline_command;
extern const struct command machine_command;
extern const struct command record_command;
extern const struct command report_command;
extern const struct command run_command;
extern const struct command runs_command;
extern const struct command sim_command;
extern const struct command sql_command;
extern const struct command stat_command;
extern const struct command threads_command;
extern const struct command try_command;
extern const struct command view_command;
extern const struct command why_command;

// NULL if there is none.
const struct command *command_find(const char *name);

// Adds to `error` the commands that are nearest to `name`.
MUST_CHECK struct error *command_suggest(struct error *error, const char *name);

// The command that `word` is probably a slip for, or NULL.
const struct command *command_meant(const char *word);
