// Makes the names and source text in a run safe to show. They are bytes from anywhere.
#pragma once

#include "base/strbuf.h"

// Chooses how characters are classified. main() calls it first.
void escape_init(void);

// Appends `text` with tabs as spaces, and as \xNN any byte that is not part of a printable UTF-8
// character, or that would reorder the text around it. Gives the columns that it takes.
size_t escape_for_terminal(struct strbuf *escaped, const char *text);

// The same, but within `width` columns: "..." replaces the end or, if `keeps_end`, the start.
size_t escape_to_width(struct strbuf *escaped, const char *text, size_t width, bool keeps_end);

// The columns that escape_for_terminal() would take.
size_t escaped_width(const char *text);

// The bytes of the longest start of `text` that would take at most `width` columns.
size_t escaped_prefix(const char *text, size_t width);

// Appends `text` as valid UTF-8, with as \xNN any byte that is not.
void escape_invalid_utf8(struct strbuf *escaped, const char *text);
