#include "simulate/translate/code_map.h"

#include "target/memory.h"

void code_map_deinit(struct code_map *map)
{
    mapping_list_deinit(&map->mappings);
}

static void refresh(struct code_map *map, pid_t tid)
{
    map->is_outdated = false;
    space_refresh(map->space, 0);
    procfs_maps(tid, &map->mappings);
    size_t kept = 0;
    vec_foreach (mapping, &map->mappings) {
        if (mapping->is_executable)
            map->mappings.items[kept++] = *mapping;
    }
    map->mappings.count = kept;
}

static int compare_mapping(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

static const struct mapping *find_mapping(const struct code_map *map, uint64_t address)
{
    if (!map->mappings.count)
        return NULL;
    return bsearch(&address, map->mappings.items, map->mappings.count, sizeof(struct mapping),
                   compare_mapping);
}

static bool can_change(const struct mapping *mapping)
{
    return mapping && mapping->is_readable && (mapping->is_writable || mapping->is_shared);
}

static size_t read_code(pid_t tid, const struct mapping *mapping, uint64_t address, void *bytes,
                        size_t size)
{
    if (mapping->is_readable)
        return memory_read(tid, address, bytes, size);
    AUTO_FD int fd = procfs_open(tid, 0, "mem"); // which ignores protections
    ssize_t count = pread(fd, bytes, size, (off_t)address);
    return count < 0 ? 0 : (size_t)count;
}

static size_t read_piece(struct code_map *map, pid_t tid, const struct mapping *mapping,
                         uint64_t address, size_t size, struct code_piece *piece)
{
    if (address < map->excerpt_start || address + size > map->excerpt_start + map->excerpt_size) {
        size_t wanted = MAX(MIN(mapping->end - address, sizeof map->excerpt), size);
        map->excerpt_start = address;
        map->excerpt_size = read_code(tid, mapping, address, map->excerpt, wanted);
        size = MIN(size, map->excerpt_size);
    }
    memcpy(piece->bytes, map->excerpt + (address - map->excerpt_start), size);
    return size;
}

bool code_map_read(struct code_map *map, pid_t tid, uint64_t address, bool is_needed,
                   struct code_piece *piece)
{
    if (map->is_outdated || (is_needed && !find_mapping(map, address)))
        refresh(map, tid);
    const struct mapping *mapping = find_mapping(map, address);
    if (!mapping)
        return false;

    bool nears_end = mapping->end - address < sizeof piece->bytes;
    const struct mapping *next = nears_end ? find_mapping(map, mapping->end) : NULL;
    size_t size = nears_end && !next ? mapping->end - address : sizeof piece->bytes;
    struct code_place place = space_locate(map->space, address);
    map->excerpt_size = is_needed ? 0 : map->excerpt_size;
    piece->size = read_piece(map, tid, mapping, address, size, piece);
    piece->mapping_start = mapping->start;
    piece->mapping_end = mapping->end;
    piece->origin = place.origin;
    piece->bias = address - place.address;
    piece->can_change = can_change(mapping) || can_change(next);
    piece->region_entries = map->region ? sim_region_entries(map->region, place.origin) : NULL;
    return piece->size > 0;
}

bool code_map_overlaps(const struct code_map *map, uint64_t start, uint64_t end)
{
    vec_foreach (mapping, &map->mappings) {
        if (mapping->start < end && mapping->end > start)
            return true;
    }
    return false;
}
