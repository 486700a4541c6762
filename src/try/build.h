// How the user's program is built, learnt by watching their build command once.
#pragma once

#include "try/scratch.h"
#include "try/step.h"

enum build_system {
    BUILD_BY_HAND,
    BUILD_MAKE,
    BUILD_MESON,
    BUILD_CMAKE,
    BUILD_CARGO,
};

// A file that the program loads, and that a step's output is, or is a copy of.
struct product {
    const char *path;
    const char *output;
};

struct build {
    const char *command;
    enum build_system system;
    struct step_vec steps; // in the order in which they began
    struct strset read;    // files in the current folder that something other than a step read
    double seconds;

    // These hold after build_narrow().
    VEC(struct product) products;
    struct string_vec folders; // in which the steps work and write, and the current one
    struct strset unrelated;   // files that were read by the steps that it dropped
};

// Runs the command in the user's folder, where it does whatever it does. Fails if it fails.
MUST_CHECK struct error *build_watch(struct scratch *scratch, const char *command,
                                     struct build *build);
void build_deinit(struct build *build);

// Keeps only the steps that lead to the files that the program loaded. Fails if there are none.
MUST_CHECK struct error *build_narrow(struct scratch *scratch, const struct strset *loaded,
                                      struct build *build);

// Whether `step` takes in what `earlier` puts out.
bool step_follows(const struct step *step, const struct step *earlier);
