// Finds source files in a tree that has moved since the program was built.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

#define SOURCE_SIZE_LIMIT (64 * MIB)

// Between two lines with code that are at most this far apart, the others are stored and shown too.
#define SOURCE_GAP 12

// Checks that each rule has the form OLD=NEW.
MUST_CHECK struct error *source_map_check(const struct string_vec *rules);

// `path` with the first OLD folder that it lies in replaced by NEW. The caller frees it.
char *source_map_apply(const struct string_vec *rules, const char *path);

// The NEW of that rule, or NULL if there is none.
const char *source_map_folder(const struct string_vec *rules, const char *path);

// A source file split into lines, without their ends or a byte-order mark.
struct source_text {
    struct strbuf contents;
    struct string_vec lines; // the first is line 1
    char *digest;            // see source_digest()
};

MUST_CHECK struct error *source_text_read(const char *path, struct source_text *text);
void source_text_deinit(struct source_text *text);

// When the file last changed, in nanoseconds since 1970, or RUN_UNKNOWN.
int64_t source_modified(const char *path);
