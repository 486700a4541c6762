// An arena owns many small objects that all die together. A zeroed arena is ready to use.
// Objects are zeroed, aligned for any standard type, and never move. Not thread-safe.
#pragma once

#include "base/macros.h"

struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t room;
};

void arena_deinit(struct arena *arena);

void *arena_alloc(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strdup(struct arena *arena, const char *text); // NULL stays NULL
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

#define arena_new(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define arena_array(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))
