// Takes a time or a rate from what a program prints.
#pragma once

#include <regex.h>

#include "base/error.h"

struct figure_reader {
    const char *pattern; // NULL if the clock is to be used
    bool is_rate;
    regex_t regex;
};

// The pattern is a POSIX extended one, in which \d means a digit.
MUST_CHECK struct error *figure_reader_init(struct figure_reader *reader, const char *pattern,
                                            bool is_rate);

// For one that is zeroed too.
void figure_reader_deinit(struct figure_reader *reader);

// The first number in the last match, or in its first group; NAN if there is none.
double figure_reader_read(const struct figure_reader *reader, const char *path);
