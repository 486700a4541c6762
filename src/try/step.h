// One command of a build that makes machine code, and what its command line says.
#pragma once

#include "base/strset.h"

enum tool {
    TOOL_GCC,
    TOOL_CLANG,
    TOOL_GFORTRAN,
    TOOL_RUSTC,
    TOOL_CARGO,
    TOOL_LINKER,
    TOOL_ARCHIVER,
    TOOL_NONE,
};

struct step {
    enum tool tool;
    const char *path; // of the tool
    const char *folder;
    struct string_vec argv; // with response files written out
    struct string_vec env;
    struct string_vec sources; // as real paths, like all that follow
    struct string_vec inputs;  // objects, archives and shared libraries
    const char *output;        // for Cargo, its target folder
    double seconds; // when it was last repeated; before that, the mean of those that compile
    bool links;
    bool is_shared;
    bool is_cxx;
    struct strset read; // within the current folder, as seen while it ran
    struct strset written;
};

VEC_TYPE(step_vec, struct step);

void step_deinit(struct step *step);

// "gcc", "clang", "gfortran" or "rustc"; NULL for a tool that compiles nothing.
const char *tool_compiler_name(enum tool tool);

// Whether the name is that of a program that steps_parse() may take for a tool.
bool step_may_be(const char *path);

// Appends the steps that a command stands for: none if it makes no code, and one for each source of
// `cc -c a.c b.c`. Call it before the command runs, while its response files exist.
void steps_parse(const char *path, const char *folder, const struct string_vec *argv,
                 struct arena *arena, struct step_vec *steps);

static inline bool step_compiles(const struct step *step)
{
    return step->sources.count || step->tool == TOOL_CARGO;
}

// Whether it has a flag that matches the shell pattern.
bool step_has_flag(const struct step *step, const char *pattern);
