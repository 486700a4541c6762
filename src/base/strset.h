// Interned strings: each distinct string is stored once, and numbered from 0 in the order added.
// Stored strings never move, so two of them are equal only if their pointers are.
// A zeroed set is empty and ready to use.
#pragma once

#include "base/arena.h"
#include "base/hash_index.h"
#include "base/vec.h"

struct strset {
    struct string_vec strings;
    struct hash_index index;
    struct arena arena;
};

void strset_deinit(struct strset *set);

// The string's number, or HASH_ABSENT.
uint32_t strset_find(const struct strset *set, const char *text);

// The string's number. `is_new` may be NULL.
uint32_t strset_add(struct strset *set, const char *text, bool *is_new);

// The set's own copy of the string. NULL stays NULL.
const char *strset_intern(struct strset *set, const char *text);

// Interns formatted text.
const char *strset_printf(struct strset *set, const char *format, ...) PRINTF_LIKE(2);
