#include "simulate/translate/region.h"

#include "base/map.h"
#include "base/short_name.h"
#include "base/strset.h"
#include "binary/symbols.h"

MAP_TYPE(entry_map, const struct code_origin *, struct u64_vec);

struct sim_region {
    const char *name;
    bool has_exact_match;
    struct strset full_names; // for which `name` was taken to be short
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
    strset_deinit(&region->full_names);
    free(region);
}

const char *sim_region_name(const struct sim_region *region)
{
    return region->name;
}

static void find_by_short_name(struct sim_region *region, struct symbols *symbols,
                               struct u64_vec *entries)
{
    AUTO_FREE char *plain = name_without_parameters(region->name);
    size_t position = 0;
    for (const struct function *function; (function = symbols_next(symbols, &position));) {
        if (name_likeness(function->name, region->name, plain) == NAME_UNLIKE)
            continue;
        vec_push(entries, function->body.start);
        strset_add(&region->full_names, function->name, NULL);
    }
}

static void find_entries(struct sim_region *region, struct image *image, struct u64_vec *entries)
{
    AUTO_PTR(debuginfo_destroy) struct debuginfo *debuginfo = debuginfo_create(image);
    AUTO_PTR(symbols_destroy) struct symbols *symbols = symbols_create(debuginfo);
    size_t position = 0;
    for (const struct function *found;
         (found = symbols_next_named(symbols, region->name, &position));)
        vec_push(entries, found->body.start);
    region->has_exact_match |= entries->count > 0;
    if (!region->has_exact_match)
        find_by_short_name(region, symbols, entries);
}

const struct u64_vec *sim_region_entries(struct sim_region *region,
                                         const struct code_origin *origin)
{
    bool is_new;
    struct u64_vec *entries = entry_map_get(&region->entries, origin, &is_new);
    if (is_new && origin->image)
        find_entries(region, origin->image, entries);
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

void sim_region_describe(const struct sim_region *region, struct strbuf *text)
{
    if (region->has_exact_match || !region->full_names.strings.count)
        strbuf_puts(text, region->name);
    vec_foreach (name, &region->full_names.strings)
        strbuf_join(text, ", ", *name);
}
