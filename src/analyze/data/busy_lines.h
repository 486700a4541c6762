// The first step of analyze/data/sharing.h: the lines at which running threads take turns.
#pragma once

#include "analyze/data/sharing.h"

struct line_key {
    uint64_t process;
    uint64_t address;
};

MAP_TYPE(sharer_map, uint64_t, struct sharer); // by context and start

struct busy_line {
    unsigned turns; // how often a sample followed another thread's
    struct sharer_map sharers;
};

MAP_TYPE(busy_line_map, struct line_key, struct busy_line);

MUST_CHECK struct error *busy_lines_find(const struct run *run, struct busy_line_map *lines);
void busy_lines_deinit(struct busy_line_map *lines);
