// Questions about strings.
#pragma once

#include "base/strbuf.h"

// NULL equals only NULL.
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

// Whether any of the shell patterns matches all of `text`. A `*` matches slashes too.
bool text_matches_any(const char *text, const char *const *patterns, size_t count);

// Cuts white space from both ends, in place, and gives the new start.
char *text_trim(char *text);

// Cuts a file's contents into lines, in place, dropping LF, CRLF and a byte-order mark.
void text_split_lines(struct strbuf *contents, struct string_vec *lines);

// Adds a word to a command line, quoted if a shell would need that.
void text_add_shell_word(struct strbuf *command, const char *word);

// Adds "a, b and c" or, for more than `most` words, "a, b and 3 more".
void text_add_list(struct strbuf *text, const struct string_vec *words, size_t most);

// Adds two hexadecimal digits for each byte.
void text_add_hex(struct strbuf *text, const uint8_t *bytes, size_t size);

// Reads text that is all decimal digits, and fits.
bool text_to_unsigned(const char *text, unsigned *number);

// "s" unless `count` is 1.
const char *text_plural(uint64_t count);

// The value of an environment variable, or NULL if it is unset or empty.
const char *text_from_environment(const char *name);
