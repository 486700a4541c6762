#include "machine/ceilings/cache.h"

#include <time.h>

#include "machine/store.h"

// The entry is an array of struct record. Change its name with that, or with any method.
#define ENTRY "ceilings-1"

#define NOISY_LIFE_S 3600

struct record {
    struct ceiling ceiling;
    time_t measured;
};

VEC_TYPE(record_vec, struct record);

static void load_records(struct record_vec *records)
{
    AUTO(strbuf_deinit) struct strbuf bytes = { 0 };
    if (!store_load(ENTRY, &bytes) || !bytes.count || bytes.count % sizeof *records->items)
        return;
    vec_resize(records, bytes.count / sizeof *records->items);
    memcpy(records->items, bytes.items, bytes.count);
}

void ceiling_cache_load(bool noisy_too, struct ceiling_vec *ceilings)
{
    AUTO_VEC struct record_vec records = { 0 };
    load_records(&records);
    time_t now = time(NULL);
    vec_foreach (record, &records) {
        bool is_recent = record->measured <= now && record->measured > now - NOISY_LIFE_S;
        if (!record->ceiling.is_noisy || (noisy_too && is_recent))
            vec_push(ceilings, record->ceiling);
    }
}

static void put_record(struct record_vec *records, struct record fresh)
{
    vec_foreach (old, records) {
        if (!ceiling_keys_equal(old->ceiling.key, fresh.ceiling.key))
            continue;
        if (old->ceiling.is_noisy || !fresh.ceiling.is_noisy)
            *old = fresh;
        return;
    }
    vec_push(records, fresh);
}

struct error *ceiling_cache_add(const struct ceiling_vec *ceilings)
{
    AUTO_VEC struct record_vec records = { 0 };
    load_records(&records);
    vec_foreach (ceiling, ceilings)
        put_record(&records, (struct record){ *ceiling, time(NULL) });
    return store_save(ENTRY, records.items, records.count * sizeof *records.items);
}
