// Annotated functions, for people and for scripts.
#pragma once

#include <jansson.h>

#include "analyze/annotate/annotation.h"
#include "analyze/why/why.h"
#include "present/terminal.h"

struct listing_options {
    bool shows_bytes;
    bool shows_all; // otherwise a long listing leaves out the stretches that cost nothing
};

// The function's costs and density strip, its source, and its instructions beside their lines.
// `why` may be NULL.
void listing_write_text(const struct run *run, const struct annotation *annotation,
                        const struct why_code *why, const struct listing_options *options,
                        const struct terminal *terminal);

json_t *json_of_annotation(const struct run *run, const struct annotation *annotation);

// Fills an empty table, for CSV, with the instructions of all the functions.
void listing_tabulate(const struct run *run, const struct annotation_vec *annotations,
                      struct table *table);
