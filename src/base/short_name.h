// Demangled names are long, so people type less of one, and are shown less.
#pragma once

#include "base/strbuf.h"

// From the closest likeness to none.
enum name_likeness {
    NAME_SAME,
    NAME_SAME_BUT_PARAMETERS,
    NAME_SAME_BUT_ARGUMENTS, // of templates
    NAME_SAME_END,           // the scopes were left out
    NAME_UNLIKE,
};

// Appends `name` with each list of template arguments replaced by `stand_in`.
void name_abridge(const char *name, const char *stand_in, struct strbuf *result);

bool name_is_word_letter(char letter);

// If a list of template arguments or of parameters opens at `at`, what follows it; or else NULL.
const char *name_skip_list(const char *name, const char *at);

// Where the last list of parameters opens, if the name ends in one; or else NULL.
const char *name_find_parameters(const char *name);

// The caller frees it.
char *name_without_parameters(const char *given);

// How well `given` stands for `name`. `plain` is `given` without parameters.
enum name_likeness name_likeness(const char *name, const char *given, const char *plain);
