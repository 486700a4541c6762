// Gives the text of source lines: from the run file if it has them, and otherwise from the disk,
// where the file must have the recorded digest or lie in a folder that the user named.
// Where a line may not be what was compiled, or cannot be found, it adds a note.
// Set the first three fields, and leave the rest zeroed.
#pragma once

#include "run/run.h"
#include "run/source_map.h"

struct found_source {
    struct source_text text;
    bool was_tried;
    bool was_checked;
};

MAP_TYPE(found_source_map, uint32_t, struct found_source);

struct source_finder {
    const struct run *run;
    const struct string_vec *source_map;
    struct strset *notes;
    struct found_source_map files;
};

void source_finder_deinit(struct source_finder *finder);

// A line of a file that `module` was built from, or NULL. It lasts as long as the finder.
const char *source_finder_line(struct source_finder *finder, uint32_t module, uint32_t file,
                               uint32_t line);
