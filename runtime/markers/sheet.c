// The regions and paths on one thread's sheet.
#include <string.h>

#include "runtime/markers/internal.h"

#define BUCKETS (2 * BOARD_REGIONS)

static uint32_t hash_name(const char *name, size_t length)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 33 + (unsigned char)name[i];
    return hash * 0x9e3779b1 >> 16;
}

// The cut falls between characters of UTF-8.
static size_t shorten(const char *name)
{
    payoff_link_report(BOARD_LONG_NAME);
    size_t length = BOARD_NAME_SIZE - 1;
    while (length > 1 && (name[length] & 0xc0) == 0x80)
        length--;
    return length;
}

static uint32_t add_region(struct board_sheet *sheet, const char *name, size_t length,
                           uint16_t *bucket)
{
    if (sheet->region_count == BOARD_REGIONS - 1) {
        payoff_link_report(BOARD_NO_ROOM);
        return 0;
    }
    memcpy(sheet->regions[sheet->region_count + 1].name, name, length);
    return *bucket = (uint16_t)++sheet->region_count;
}

bool payoff_sheet_is_named(const struct board_sheet *sheet, uint32_t region, const char *name,
                           size_t length)
{
    const char *known = sheet->regions[region].name;
    return length && length < BOARD_NAME_SIZE && !known[length] && memcmp(known, name, length) == 0;
}

uint32_t payoff_sheet_region(struct board_sheet *sheet, const char *name, size_t length)
{
    if (!length) {
        payoff_link_report(BOARD_NO_NAME);
        return 0;
    }
    if (length >= BOARD_NAME_SIZE)
        length = shorten(name);
    for (uint32_t at = hash_name(name, length);; at++) {
        uint16_t *bucket = &sheet->buckets[at % BUCKETS];
        if (!*bucket)
            return add_region(sheet, name, length, bucket);
        if (payoff_sheet_is_named(sheet, *bucket, name, length))
            return *bucket;
    }
}

uint32_t payoff_sheet_path_with(struct board_sheet *sheet, uint32_t parent, uint32_t region)
{
    uint16_t *first = &sheet->regions[region].first_path;
    for (uint32_t path = *first; path; path = sheet->paths[path].next) {
        if (sheet->paths[path].parent == parent)
            return path;
    }
    if (sheet->path_count == BOARD_PATHS - 1) {
        payoff_link_report(BOARD_NO_ROOM);
        return parent;
    }
    sheet->paths[sheet->path_count + 1] = (struct board_path){ .parent = (uint16_t)parent,
                                                               .region = (uint16_t)region,
                                                               .next = *first };
    return *first = (uint16_t)++sheet->path_count;
}

uint32_t payoff_sheet_path_without(struct board_sheet *sheet, uint32_t path, uint32_t region)
{
    const struct board_path *last = &sheet->paths[path];
    if (!path || last->region == region)
        return last->parent;
    return payoff_sheet_path_with(sheet, payoff_sheet_path_without(sheet, last->parent, region),
                                  last->region);
}

bool payoff_sheet_path_has(const struct board_sheet *sheet, uint32_t path, uint32_t region)
{
    while (path && sheet->paths[path].region != region)
        path = sheet->paths[path].parent;
    return path;
}

static void move_readings(struct board_reading *from, struct board_reading *to, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        to[i].count += from[i].count;
        to[i].enabled += from[i].enabled;
        to[i].running += from[i].running;
        from[i] = (struct board_reading){ 0 };
    }
}

void payoff_sheet_reset(struct board_sheet *sheet, uint32_t region, uint32_t counter_count)
{
    sheet->regions[region].was_reset = true;
    for (uint32_t path = 1; path <= sheet->path_count; path++) {
        if (!payoff_sheet_path_has(sheet, path, region))
            continue;
        uint32_t heir = payoff_sheet_path_without(sheet, path, region);
        struct board_path *former = &sheet->paths[path];
        if (former->region != region)
            sheet->paths[heir].calls += former->calls;
        sheet->paths[heir].time += former->time;
        sheet->paths[heir].doubtful_time += former->doubtful_time;
        former->calls = former->time = former->doubtful_time = 0;
        move_readings(sheet->readings[path], sheet->readings[heir], counter_count);
    }
}
