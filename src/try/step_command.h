// The command that repeats a step of the build in a variant's shadow, with its remedies.
#pragma once

#include "try/variant.h"

struct step_command {
    enum tool tool;
    const char *path;
    struct string_vec argv;
    struct string_vec env;
    bool is_changed; // by a remedy
};

void step_command_init(struct step_command *command, const struct project *project,
                       struct variant *variant, const struct step *step);
void step_command_deinit(struct step_command *command);

// The set without flags that none of its compilers would be given, as gcc's where it has clang.
remedy_set project_effective(const struct project *project, remedy_set set);

// Appends `env`, fit for a tool that works in the variant's shadow of `folder`.
void variant_environment(const struct project *project, struct variant *variant,
                         const struct string_vec *env, const char *folder,
                         struct string_vec *result);

// Where clang's profile of a variant is gathered, and the file into which that is merged.
const char *variant_raw_profile(struct variant *variant);
const char *variant_merged_profile(struct variant *variant);

// The profile that a Cargo step builds, such as "release".
const char *cargo_profile(const struct step *step);

// The key of a Cargo profile that does what a flag of rustc does, such as "lto=fat"; or NULL.
const char *cargo_setting(const char *flag);
