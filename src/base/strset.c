#include "base/strset.h"

void strset_deinit(struct strset *set)
{
    vec_deinit(&set->strings);
    hash_index_deinit(&set->index);
    arena_deinit(&set->arena);
}

static uint32_t find_hashed(const struct strset *set, const char *text, uint32_t hash)
{
    for (uint32_t step = 0;;) {
        uint32_t number = hash_index_next(&set->index, hash, &step);
        if (number == HASH_ABSENT || strcmp(set->strings.items[number], text) == 0)
            return number;
    }
}

uint32_t strset_find(const struct strset *set, const char *text)
{
    return find_hashed(set, text, hash_bytes(text, strlen(text)));
}

uint32_t strset_add(struct strset *set, const char *text, bool *is_new)
{
    uint32_t hash = hash_bytes(text, strlen(text));
    uint32_t number = find_hashed(set, text, hash);
    if (is_new)
        *is_new = number == HASH_ABSENT;
    if (number != HASH_ABSENT)
        return number;
    hash_index_add(&set->index, hash);
    vec_push(&set->strings, arena_strdup(&set->arena, text));
    return (uint32_t)set->strings.count - 1;
}

const char *strset_intern(struct strset *set, const char *text)
{
    if (!text)
        return NULL;
    uint32_t number = strset_add(set, text, NULL);
    return set->strings.items[number];
}

const char *strset_printf(struct strset *set, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    return strset_intern(set, text);
}
