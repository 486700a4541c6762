// Where in a Makefile a step's flags belong, by the look of its text.
#pragma once

#include "try/step.h"

struct makefile_place {
    const char *path;     // NULL if the step's folder has none
    const char *variable; // the usual one for its language, unless the rules use another
};

struct makefile_place makefile_place_of(const struct step *step, struct arena *arena);
