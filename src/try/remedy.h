// The changes that may be tried. A candidate is a set of them: a mask of their positions in a list.
#pragma once

#include "try/step.h"

#define MOST_REMEDIES 64
#define EVERY_TOOL (~0U)

typedef uint64_t remedy_set;

struct remedy {
    const char *name;
    const char *option; // of `payoff try`, that takes its name
    const char *title;  // what reports call it; NULL for its flags or variables
    struct string_vec flags;
    struct string_vec link_flags; // for the link alone
    struct string_vec env;        // NAME=VALUE
    const char *compiler;         // "gcc" or "clang", in place of the other
    const char *preload;          // a library's path
    const char *patch;            // a diff's path
    const char *patch_name;       // what the user knows it as; NULL for an edit that is not saved
    const char *command;          // to run in place of the program
    bool is_edit;                 // payoff wrote the patch
    bool is_guided;               // built with a profile of a training run
    bool is_global;               // for all sources and the link, and not just the hot sources
    unsigned tools;               // whose flags these are: a mask of 1 << enum tool
    const char *assumes;          // NULL if it is portable and keeps the arithmetic
    const char *group;            // a set holds at most one of a group
    double promise;               // by the profile; those with most are tried first
    remedy_set with;              // those that it is first tried together with
    remedy_set if_differs;        // those to add if it changes the output
};

VEC_TYPE(remedy_vec, struct remedy);

void remedies_deinit(struct remedy_vec *remedies);

static inline remedy_set remedy_bit(const struct remedy_vec *remedies, const struct remedy *remedy)
{
    return (remedy_set)1 << (remedy - remedies->items);
}

// Declares `remedy` as a pointer to each member of a set in turn.
#define remedy_foreach(remedy, remedies, set) \
    vec_foreach (remedy, remedies)            \
        if (remedy_bit(remedies, remedy) & (set))

// Makes its settings in an environment. Libraries and glibc's tunables add to those there.
void remedy_set_environment(const struct remedy *remedy, struct string_vec *env,
                            struct arena *arena);

// The members that change what is built.
remedy_set remedies_for_build(const struct remedy_vec *remedies, remedy_set set);

// Both sets, with a member of `added` taking the place of one of its group.
remedy_set remedies_merge(const struct remedy_vec *remedies, remedy_set set, remedy_set added);

// Appends the members' flags for any of `tools`.
void remedies_list_flags(const struct remedy_vec *remedies, remedy_set set, unsigned tools,
                         struct string_vec *flags);

// Appends what the members assume, each once.
void remedies_list_assumptions(const struct remedy_vec *remedies, remedy_set set,
                               struct arena *arena, struct string_vec *assumptions);

// Such as "clang, -O3 -march=native".
const char *remedies_describe(const struct remedy_vec *remedies, remedy_set set,
                              struct arena *arena);

// "patch", "command", "compiler", "flags" or "environment": the first that holds.
const char *remedies_kind(const struct remedy_vec *remedies, remedy_set set);
