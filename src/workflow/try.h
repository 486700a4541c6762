// The steps of `payoff try`: watch the build, run and profile the program, choose the candidates,
// race them, and save and show what was found.
#pragma once

#include "analyze/tries.h"

struct try_options {
    char *const *program; // ends with NULL
    const char *build;    // NULL where any of these is not given
    const char *input;
    const char *check;
    const char *time_pattern;
    const char *rate_pattern;
    const char *output;
    double tolerance;
    double budget;
    bool is_exhaustive; // try every remedy that fits by itself, whatever the profile says

    // The user's own candidates.
    struct string_vec flags;
    struct string_vec env;
    struct string_vec patches;
    struct string_vec commands;
    struct string_vec names; // of remedies in the settings
    bool is_together;        // they are one candidate

    bool is_quiet;
    bool is_json;
    const char *format; // of --format, or NULL
};

static inline size_t try_options_count_own(const struct try_options *options)
{
    return options->flags.count + options->env.count + options->patches.count +
           options->commands.count + options->names.count;
}

// Writes the report to standard output, and progress to standard error.
MUST_CHECK struct error *try_program(const struct try_options *options, bool *was_interrupted);
