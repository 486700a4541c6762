// Names things as the user's source does. Every string lives as long as the facts' arena.
#pragma once

#include "analyze/advice/hot_code.h"

#define words(facts, ...) arena_printf((facts)->arena, __VA_ARGS__)

// "line 12", with the file if it is not the code's; without lines, an address or the function.
const char *words_of_line(const struct hot_code *code, struct place place);

// The same with its text: "line 12, `if (p.port & 1)`".
const char *words_quoting(const struct hot_code *code, struct place place);

// What the source calls the data that an instruction touches, or else `otherwise`.
const char *words_of_data(const struct hot_code *code, uint64_t address, const char *otherwise);

// Whether the code stores to the data that has this name, which may be NULL.
bool stores_to(const struct hot_code *code, const char *name);

// What a line both reads and assigns to, such as "sum" or "c[i][j]"; NULL if that cannot be told.
const char *words_of_updated(const struct facts *facts, struct place place);

// "64 KiB".
const char *words_of_size(const struct facts *facts, double bytes);

// A sentence that gives the split; NULL if it is not known.
const char *words_of_diagnosis(const struct facts *facts, const struct diagnosis *diagnosis);
