#include "base/arena.h"

#include <stdalign.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define CHUNK_SIZE (16 * KIB)

struct arena_chunk {
    struct arena_chunk *older;
    alignas(max_align_t) char bytes[];
};

void arena_deinit(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->older;
        free(chunk);
    }
    *arena = (struct arena){ 0 };
}

static char *add_chunk(struct arena *arena, size_t size)
{
    struct arena_chunk *chunk = xcalloc(1, sizeof *chunk + size);
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        bytes = PTRDIFF_MAX; // fails below, as any other size that is too large
    bytes = roundup(MAX(bytes, 1), alignof(max_align_t));
    if (bytes > CHUNK_SIZE / 4)
        return add_chunk(arena, bytes);
    if (bytes > arena->room) {
        arena->next = add_chunk(arena, CHUNK_SIZE);
        arena->room = CHUNK_SIZE;
    }
    void *object = arena->next;
    arena->next += bytes;
    arena->room -= bytes;
    return object;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, 1, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    length = strnlen(text, length);
    return memcpy(arena_alloc(arena, 1, length + 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    return arena_strdup(arena, text);
}
