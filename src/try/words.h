// Command lines and environments, as lists of strings.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

// Appends the words of `text`, split and unquoted as a shell would, with nothing expanded.
// Returns false if a quote is left open.
bool words_split(const char *text, struct arena *arena, struct string_vec *words);

// The words as a shell would need them typed.
const char *words_join(const struct string_vec *words, struct arena *arena);

void words_append(struct string_vec *words, const struct string_vec *more);
bool words_contain(const struct string_vec *words, const char *word);

// Appends a word that is not there yet.
void words_add(struct string_vec *words, const char *word);

// Appends the words that have `command` run by the shell.
void words_for_shell(const char *command, struct string_vec *words);

// NULL if it is not set.
const char *env_get(const struct string_vec *env, const char *name);

// Sets a variable from NAME=VALUE, which is borrowed.
void env_put(struct string_vec *env, const char *setting);

// Adds `value` to a variable's value, after `separator`.
void env_extend(struct string_vec *env, const char *name, const char *separator, const char *value,
                struct arena *arena);

// Where a shell would find a program, or NULL.
const char *find_on_path(const char *name, struct arena *arena);
