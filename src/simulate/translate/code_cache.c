#include "simulate/translate/code_cache.h"

#include <sys/mman.h>

#include "base/granules.h"
#include "simulate/models/memory.h"

#define ADVICE_COLLAPSE 25 // older headers lack it

#define COLD_END (256 * MIB)
#define ROOM_PER_TRANSLATION (64 * KIB)
#define CACHE_LINE 64u
#define MOST_SMALL_PAGED (512 * KIB)

extern const uint8_t guest_blob[], guest_blob_end[];

void code_cache_init(struct code_cache *cache, void *memory)
{
    *cache = (struct code_cache){
        .code = memory,
        .drain = roundup(sizeof(struct guest_code), CACHE_LINE),
        .hot = { memory, COLD_END },
        .hot_huge_end = COLD_END,
    };
    memcpy(cache->code->helpers, guest_blob, (uintptr_t)guest_blob_end - (uintptr_t)guest_blob);
    cache->entries = cache->code->entries;

    size_t size;
    const uint8_t *drain = models_code(&size);
    cache->cold = (struct emitter){ memory, cache->drain };
    emit_bytes(&cache->cold, drain, size);
    cache->first_translation = cache->cold.at;
    vec_resize(&cache->links, 1);
}

void code_cache_deinit(struct code_cache *cache)
{
    translation_map_deinit(&cache->translations);
    vec_deinit(&cache->links);
    vec_deinit(&cache->points);
}

bool code_cache_has_room(const struct code_cache *cache)
{
    return cache->cold.at + ROOM_PER_TRANSLATION < COLD_END &&
           cache->hot.at + ROOM_PER_TRANSLATION < CODE_CACHE_SIZE;
}

uint32_t code_cache_find(const struct code_cache *cache, uint64_t key)
{
    const struct translation *translation = translation_map_find(&cache->translations, key);
    return translation ? translation->entry : 0;
}

static uint32_t stub_for(struct code_cache *cache, uint64_t key, struct translation *translation)
{
    if (!translation->stub) {
        translation->stub = cache->cold.at;
        emit_constant(&cache->cold, X86_R10, key & ~GUEST_INSIDE);
        emit_jump(&cache->cold, cache->entries.dispatch);
    }
    return translation->stub;
}

void code_cache_link(struct code_cache *cache, uint32_t place, uint64_t key)
{
    struct translation *translation = translation_map_get(&cache->translations, key, NULL);
    if (translation->entry) {
        emit_retarget(cache->hot.base, place, translation->entry);
        return;
    }
    emit_retarget(cache->hot.base, place, stub_for(cache, key, translation));
    vec_push(&cache->links, (struct waiting_link){ place, translation->first_link });
    translation->first_link = (uint32_t)cache->links.count - 1;
}

static struct guest_translation *record_at(const struct code_cache *cache, uint32_t place)
{
    return (struct guest_translation *)(cache->cold.base + place);
}

// Much translated code misses the TLB all the time. A kernel before 6.1 refuses this.
static void ask_for_huge_pages(struct code_cache *cache)
{
    if (cache->hot.at <= MAX(cache->hot_huge_end, COLD_END + MOST_SMALL_PAGED))
        return;
    madvise(cache->hot.base + cache->hot_huge_end, HUGE_PAGE_BYTES, ADVICE_COLLAPSE);
    cache->hot_huge_end += (uint32_t)HUGE_PAGE_BYTES;
}

void code_cache_publish(struct code_cache *cache, uint64_t key, uint32_t size, uint32_t entry,
                        uint32_t indirect_entry)
{
    uint32_t *bucket = &cache->code->buckets[guest_bucket_of(key)];
    struct guest_translation record = { key, *bucket, indirect_entry };
    struct translation *translation = translation_map_get(&cache->translations, key, NULL);
    translation->entry = entry;
    translation->size = size;
    translation->record = emit_data(&cache->cold, &record, sizeof record);
    __atomic_store_n(bucket, translation->record, __ATOMIC_RELEASE);

    for (uint32_t at = translation->first_link; at; at = cache->links.items[at].next)
        emit_retarget(cache->hot.base, cache->links.items[at].place, entry);
    translation->first_link = 0;
    ask_for_huge_pages(cache);
}

void code_cache_discard(struct code_cache *cache, uint64_t key)
{
    struct translation *translation = translation_map_find(&cache->translations, key);
    if (!translation || !translation->entry)
        return;
    uint32_t *link = &cache->code->buckets[guest_bucket_of(key)];
    while (*link != translation->record)
        link = &record_at(cache, *link)->next;
    *link = record_at(cache, *link)->next;

    // Jumps that are chained to the old entry are passed on from there.
    emit_redirect(cache->hot.base, translation->entry, stub_for(cache, key, translation));
    translation->entry = 0;
}

void code_cache_list(const struct code_cache *cache, uint64_t start, uint64_t end,
                     struct u64_vec *keys)
{
    vec_foreach (entry, &cache->translations) {
        uint64_t address = entry->key & ~GUEST_INSIDE;
        if (entry->value.entry && address < end && address + entry->value.size > start)
            vec_push(keys, entry->key);
    }
}

static int compare_point(const void *place, const void *point)
{
    return COMPARE(*(const uint64_t *)place, ((const struct fault_point *)point)->place);
}

const struct fault_point *code_cache_point(const struct code_cache *cache, uint64_t place)
{
    if (!cache->points.count)
        return NULL;
    return bsearch(&place, cache->points.items, cache->points.count, sizeof *cache->points.items,
                   compare_point);
}
