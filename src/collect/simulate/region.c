#include "collect/simulate/region.h"

#include "base/map.h"
#include "binary/symbols.h"

MAP_TYPE(entry_map, const struct code_origin *, struct u64_vec);

struct sim_region {
    const char *name;
    struct entry_map entries;
};

struct sim_region *sim_region_create(const char *name)
{
    struct sim_region *region = new_object(struct sim_region);
    region->name = name;
    return region;
}

void sim_region_destroy(struct sim_region *region)
{
    vec_foreach (entry, &region->entries)
        vec_deinit(&entry->value);
    entry_map_deinit(&region->entries);
    free(region);
}

const char *sim_region_name(const struct sim_region *region)
{
    return region->name;
}

static void find_entries(struct image *image, const char *name, struct u64_vec *entries)
{
    AUTO_PTR(debuginfo_destroy) struct debuginfo *debuginfo = debuginfo_create(image);
    AUTO_PTR(symbols_destroy) struct symbols *symbols = symbols_create(debuginfo);
    size_t position = 0;
    for (const struct function *found; (found = symbols_next_named(symbols, name, &position));)
        vec_push(entries, found->body.start);
}

const struct u64_vec *sim_region_entries(struct sim_region *region,
                                         const struct code_origin *origin)
{
    bool is_new;
    struct u64_vec *entries = entry_map_get(&region->entries, origin, &is_new);
    if (is_new && origin->image)
        find_entries(origin->image, region->name, entries);
    return entries;
}

bool sim_region_exists(const struct sim_region *region)
{
    vec_foreach (entry, &region->entries) {
        if (entry->value.count)
            return true;
    }
    return false;
}
