// Text for people. All of it is escaped on the way out, so callers may pass names as they are.
#pragma once

#include "base/strset.h"

#define UNLIMITED_WIDTH 1000000

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_WARM,
    STYLE_HOT,
};

struct terminal {
    FILE *stream;
    size_t width; // $COLUMNS, or the terminal's; UNLIMITED_WIDTH in a pipe or a file
    bool has_color;
    bool has_unicode;
    bool is_markdown; // then only paragraphs, listings, notes and tables may be written
};

struct terminal terminal_on(FILE *stream);
struct terminal terminal_for_markdown(FILE *stream);

// Writes part of a line, and gives the columns that it took.
size_t terminal_write(const struct terminal *terminal, enum style style, const char *text);

// The same, cut to `width` columns.
size_t terminal_write_cut(const struct terminal *terminal, enum style style, const char *text,
                          size_t width, bool keeps_end);

void terminal_space(const struct terminal *terminal, size_t count);
void terminal_newline(const struct terminal *terminal);

// Writes a paragraph, wrapped to the width. `lead` begins it, and later lines are indented as far.
void terminal_paragraph(const struct terminal *terminal, enum style style, const char *lead,
                        const char *format, ...) PRINTF_LIKE(4);

// Writes lines of code or of a log, each as a paragraph. `lines` may be NULL.
void terminal_listing(const struct terminal *terminal, enum style style, const char *indent,
                      const char *lines);

void terminal_notes(const struct terminal *terminal, const struct strset *notes);

// How loudly to show a share of the whole.
enum style style_for_share(double share);

// Numbers as text, valid until the end of the full expression.
struct figure {
    char text[40];
};

struct figure figure_count(int64_t count); // with commas
struct figure figure_seconds(double seconds);
struct figure figure_percent(double share);
