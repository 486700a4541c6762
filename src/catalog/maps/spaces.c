#include "catalog/maps/spaces.h"

#include "base/clock.h"
#include "base/map.h"
#include "binary/image.h"
#include "catalog/maps/generated_code.h"
#include "catalog/maps/jit_site.h"
#include "target/memory.h"
#include "target/procfs.h"

// Reading /proc in vain must be rare: a broken stack has an unknown address in every sample, and
// records tend to be lost again and again.
#define FRUITLESS_SEARCH_INTERVAL (50 * NS_PER_MS)
#define DISTRUST_INTERVAL (10 * NS_PER_MS)

#define COPY_PROBE_SIZE 256

// Both biases are live addresses less something, so they hold for any part of the region.
struct region {
    uint64_t start;
    uint64_t end;
    uint64_t address_bias; // less the address that the origin's kind calls for
    uint64_t offset_bias;  // less the offset in the file
    dev_t device;
    ino_t inode;
    const struct code_file *file;
};

VEC_TYPE(region_vec, struct region);

struct address_space {
    struct spaces *all;
    struct jit_site *site; // NULL until there is a sign of generated code
    pid_t pid;
    struct region_vec regions; // in order, and none overlaps another
    struct generated_code generated;
    size_t last_found;
    bool has_lost_code;
    bool is_distrusted;
    uint64_t refresh_time;
    uint64_t next_search_time;
};

MAP_TYPE(space_table, pid_t, struct address_space *);

struct spaces {
    struct code_files *files;
    struct spaces_listener listener; // may be zeroed
    bool is_recorded;
    bool may_read_memory;
    struct space_table by_pid;
    VEC(struct jit_site *) sites; // they outlive their spaces
};

static const struct code_origin unmapped = { .kind = CODE_UNMAPPED };

static void space_destroy(struct address_space *space)
{
    if (space->site)
        space->site->has_ended = true;
    generated_code_deinit(&space->generated);
    vec_deinit(&space->regions);
    free(space);
}

struct spaces *spaces_create(void)
{
    return spaces_create_recorded(NULL);
}

struct spaces *spaces_create_recorded(const struct code_archive *archive)
{
    struct spaces *spaces = new_object(struct spaces);
    spaces->files = code_files_create(archive);
    spaces->is_recorded = archive;
    spaces->may_read_memory = !archive;
    return spaces;
}

void spaces_destroy(struct spaces *spaces)
{
    vec_foreach (entry, &spaces->by_pid)
        space_destroy(entry->value);
    space_table_deinit(&spaces->by_pid);
    vec_foreach (site, &spaces->sites)
        jit_site_destroy(*site);
    vec_deinit(&spaces->sites);
    code_files_destroy(spaces->files);
    free(spaces);
}

void spaces_forbid_reading(struct spaces *spaces)
{
    spaces->may_read_memory = false;
}

void spaces_report_to(struct spaces *spaces, struct spaces_listener listener)
{
    spaces->listener = listener;
}

static void report_file(const struct spaces *spaces, struct file_event event)
{
    if (spaces->listener.file)
        spaces->listener.file(spaces->listener.context, &event);
}

void space_note(const struct address_space *space, const char *text)
{
    const struct spaces_listener *listener = &space->all->listener;
    if (listener->note)
        listener->note(listener->context, text);
}

struct address_space *spaces_get(struct spaces *spaces, pid_t pid)
{
    struct address_space **space = space_table_get(&spaces->by_pid, pid, NULL);
    if (!*space) {
        *space = new_object(struct address_space);
        (*space)->all = spaces;
        (*space)->pid = (*space)->generated.pid = pid;
    }
    return *space;
}

void spaces_fork(struct spaces *spaces, pid_t parent, pid_t child)
{
    spaces_remove(spaces, child);
    struct address_space *copy = spaces_get(spaces, child);
    struct address_space **original = space_table_find(&spaces->by_pid, parent);
    if (!original || *original == copy)
        return;
    copy->is_distrusted = (*original)->is_distrusted;
    vec_foreach (region, &(*original)->regions)
        vec_push(&copy->regions, *region);
}

void spaces_remove(struct spaces *spaces, pid_t pid)
{
    struct address_space **space = space_table_find(&spaces->by_pid, pid);
    if (!space)
        return;
    space_destroy(*space);
    space_table_remove(&spaces->by_pid, pid);
    report_file(spaces, (struct file_event){ .pid = pid });
}

void spaces_distrust(struct spaces *spaces)
{
    vec_foreach (entry, &spaces->by_pid)
        entry->value->is_distrusted = true;
}

// The position of the first region that ends after `address`.
static size_t first_ending_after(const struct region_vec *regions, uint64_t address)
{
    size_t low = 0;
    size_t high = regions->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (regions->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool region_holds(const struct region_vec *regions, size_t at, uint64_t address)
{
    return at < regions->count && address >= regions->items[at].start &&
           address < regions->items[at].end;
}

static const struct region *find_region(struct address_space *space, uint64_t address)
{
    if (!region_holds(&space->regions, space->last_found, address)) {
        space->last_found = first_ending_after(&space->regions, address);
        if (!region_holds(&space->regions, space->last_found, address))
            return NULL;
    }
    return &space->regions.items[space->last_found];
}

// Puts `region` in place of what it covers, and keeps what sticks out on either side.
static void overlay(struct region_vec *regions, struct region region)
{
    size_t first = first_ending_after(regions, region.start);
    size_t after = first_ending_after(regions, region.end);
    struct region pieces[2];
    size_t count = 0;
    if (first < regions->count && regions->items[first].start < region.start) {
        pieces[count] = regions->items[first];
        pieces[count++].end = region.start;
    }
    pieces[count++] = region;
    if (after < regions->count)
        regions->items[after].start = MAX(regions->items[after].start, region.end);

    size_t following = regions->count - after;
    vec_reserve(regions, first + count + following);
    memmove(&regions->items[first + count], &regions->items[after], following * sizeof region);
    memcpy(&regions->items[first], pieces, count * sizeof region);
    regions->count = first + count + following;
}

static struct jit_site *site_of(struct address_space *space)
{
    if (!space->site) {
        space->site = jit_site_create(space->pid);
        vec_push(&space->all->sites, space->site);
    }
    return space->site;
}

static struct region make_region(struct address_space *space, const struct code_mapping *mapping)
{
    if (!space->all->is_recorded && jit_is_dump(mapping->path))
        jit_site_add_dump(site_of(space), mapping);
    struct region region = {
        .start = mapping->start,
        .end = mapping->end,
        .offset_bias = mapping->start - mapping->offset,
        .device = mapping->device,
        .inode = mapping->inode,
        .file = code_files_find(space->all->files, space->pid, mapping),
    };
    if (region.file->origin.kind != CODE_FILE)
        return region;

    static const struct code_file not_loaded_as_code = { .origin.kind = CODE_ANONYMOUS };
    uint64_t size = mapping->end - mapping->start;
    uint64_t address;
    if (!region.file->image)
        region.address_bias = region.offset_bias;
    else if (image_address_of_mapping(region.file->image, mapping->offset, size, &address))
        region.address_bias = mapping->start - address;
    else
        region.file = &not_loaded_as_code;
    if (region.file->image)
        report_file(space->all,
                    (struct file_event){ space->pid, &region.file->origin, region.address_bias });
    return region;
}

// Whether the process has, where `region` says, the very code of its file.
static bool holds_copy(const struct address_space *space, const struct region *region)
{
    const struct image *image = region->file->image;
    uint64_t entry = image ? image_entry(image) + region->address_bias : 0;
    uint64_t probe = entry >= region->start && entry < region->end
                         ? entry
                         : region->start + (region->end - region->start) / 2;
    uint8_t live[COPY_PROBE_SIZE];
    size_t size;
    const uint8_t *bytes = image ? image_bytes(image, probe - region->address_bias, &size) : NULL;
    if (!bytes || !space->all->may_read_memory)
        return false;
    size = MIN(size, sizeof live);
    return memory_read(space->pid, probe, live, size) == size && memcmp(live, bytes, size) == 0;
}

// A program may move its code to other memory at the same address, to have it on huge pages.
static bool takes_over(const struct address_space *space, const struct region *old,
                       struct region *region)
{
    if (!old || region->file->image)
        return false;
    struct region moved = *region;
    moved.file = old->file;
    moved.address_bias = old->address_bias;
    if (!holds_copy(space, &moved))
        return false;
    *region = moved;
    return true;
}

void space_map(struct address_space *space, const struct code_mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return;
    struct region region = make_region(space, mapping);
    takes_over(space, find_region(space, mapping->start), &region);
    overlay(&space->regions, region);
}

static struct code_mapping code_mapping_of(const struct mapping *live)
{
    return (struct code_mapping){
        .start = live->start,
        .end = live->end,
        .offset = live->offset,
        .device = live->device,
        .inode = live->inode,
        .path = live->path,
    };
}

// Code that was moved before it was first seen is known by the part of its file that follows it.
static void take_over_from_next(struct address_space *space, const struct mapping *next,
                                struct region *region)
{
    if (region->file->image || next->start != region->end || !next->inode)
        return;
    struct code_mapping mapping = code_mapping_of(next);
    struct region old = { .file = code_files_find(space->all->files, space->pid, &mapping) };
    uint64_t address;
    if (!old.file->image || !image_address_of_offset(old.file->image, next->offset, &address))
        return;
    old.address_bias = next->start - address;
    if (takes_over(space, &old, region))
        report_file(space->all,
                    (struct file_event){ space->pid, &old.file->origin, old.address_bias });
}

// Spares opening the file again, which may no longer be possible.
static struct region keep_or_make_region(struct address_space *space,
                                         const struct mapping_list *list,
                                         const struct mapping *live)
{
    const struct region *old = find_region(space, live->start);
    if (old && live->inode && old->inode == live->inode && old->device == live->device &&
        old->offset_bias == live->start - live->offset) {
        struct region kept = *old;
        kept.start = live->start;
        kept.end = live->end;
        return kept;
    }
    struct code_mapping mapping = code_mapping_of(live);
    struct region region = make_region(space, &mapping);
    if (!takes_over(space, old, &region) && live != vec_last(list))
        take_over_from_next(space, live + 1, &region);
    return region;
}

// A process whose first thread has ended shows its memory only under its other threads.
static bool read_maps(pid_t pid, struct mapping_list *list)
{
    if (procfs_maps(pid, list) && list->count)
        return true;
    AUTO_VEC struct pid_vec threads = { 0 };
    return procfs_threads(pid, &threads) && threads.count > 1 &&
           procfs_maps(*vec_last(&threads), list) && list->count;
}

static bool is_still_mapped(const struct region *region, const struct mapping_list *list)
{
    vec_foreach (live, list) {
        if (live->start <= region->start && region->start < live->end)
            return live->inode == region->inode;
    }
    return false;
}

void space_refresh(struct address_space *space, uint64_t max_age)
{
    uint64_t now = clock_now();
    if (space->all->is_recorded || (space->refresh_time && now - space->refresh_time < max_age))
        return;
    space->refresh_time = now;
    space->is_distrusted = false;

    AUTO(mapping_list_deinit) struct mapping_list list = { 0 };
    if (!read_maps(space->pid, &list))
        return;
    struct region_vec regions = { 0 };
    vec_foreach (live, &list) {
        if (live->is_executable)
            overlay(&regions, keep_or_make_region(space, &list, live));
    }
    vec_foreach (old, &space->regions)
        space->has_lost_code |= old->inode && !is_still_mapped(old, &list);
    vec_deinit(&space->regions);
    space->regions = regions;
}

bool space_has_lost_code(const struct address_space *space)
{
    return space->has_lost_code;
}

// Adds only the one mapping. Samples may lag behind the process, and then the rest of what /proc
// shows is not yet true for them.
static const struct region *search_proc(struct address_space *space, uint64_t address)
{
    uint64_t now = clock_now();
    if (space->all->is_recorded || now < space->next_search_time)
        return NULL;
    AUTO(mapping_list_deinit) struct mapping_list list = { 0 };
    if (read_maps(space->pid, &list)) {
        vec_foreach (live, &list) {
            if (live->is_executable && address >= live->start && address < live->end)
                overlay(&space->regions, keep_or_make_region(space, &list, live));
        }
    }
    const struct region *region = find_region(space, address);
    if (!region)
        space->next_search_time = now + FRUITLESS_SEARCH_INTERVAL;
    return region;
}

struct generated_code *space_generated_code(struct address_space *space)
{
    return space->all->may_read_memory ? &space->generated : NULL;
}

struct code_place space_locate(struct address_space *space, uint64_t address)
{
    if (space->is_distrusted)
        space_refresh(space, DISTRUST_INTERVAL);
    const struct region *region = find_region(space, address);
    if (!region)
        region = search_proc(space, address);
    if (!region)
        return (struct code_place){ .origin = &unmapped, .address = address };
    if (region->file->origin.kind == CODE_ANONYMOUS && !space->all->is_recorded)
        return (struct code_place){ .origin = &site_of(space)->origin, .address = address };
    return (struct code_place){
        .origin = &region->file->origin,
        .address = address - region->address_bias,
        .image = region->file->image,
        .cfi = region->file->cfi,
    };
}
