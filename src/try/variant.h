// The program as one set of remedies builds it, in a shadow of its own. All shadows have names of
// one length, and the baseline is built like any other.
#pragma once

#include "try/build.h"
#include "try/remedy.h"
#include "try/shadow.h"

enum guidance {
    GUIDANCE_NONE,
    GUIDANCE_GATHER, // it writes a profile as it runs
    GUIDANCE_USE,
};

enum step_state {
    STEP_KEPT, // its output is the baseline's
    STEP_DUE,
    STEP_RUNNING,
    STEP_DONE,
};

struct variant {
    remedy_set remedies;
    struct shadow shadow;
    enum guidance guidance;
    bool has_lines;            // it is to be profiled
    struct string_vec patched; // files, which may be new or gone
    enum step_state *states;   // by step
    uint64_t digest;           // of its code and data; 0 if they do not say all about it
    const char *problem;       // why it could not be built
    const char *log;
};

// The work of one command: the user's build, and what has been made of it.
struct project {
    struct scratch *scratch;
    const struct remedy_vec *remedies;
    struct build build;             // with no steps if there is no build
    struct strset run_reads;        // the files that the program read, by their originals' paths
    bool *is_hot;                   // by step; NULL until the profile is known
    VEC(struct variant *) variants; // the baseline first
};

VEC_TYPE(variant_vec, struct variant *);

// Whether a remedy changes how a step compiles.
static inline bool project_applies(const struct project *project, const struct remedy *remedy,
                                   const struct step *step)
{
    return step_compiles(step) && (remedy->is_global || !project->is_hot ||
                                   project->is_hot[step - project->build.steps.items]);
}

// Sets the problem, unless there is one already. `log_path` may be NULL.
void variant_fail(struct variant *variant, const char *log_path, const char *format, ...)
    PRINTF_LIKE(3);
