// GitHub's Markdown, for a terminal that has `is_markdown` set. Every word that could be markup, a
// link, a mention or a reference is written as code: a backslash would stop only the first.
// Each block sets itself apart from the one before.
#pragma once

#include "present/grid.h"

// An indented paragraph becomes an item of a list.
void markdown_paragraph(FILE *stream, enum style style, const char *lead, const char *text);

void markdown_listing(FILE *stream, const char *lines);
void markdown_table(FILE *stream, const struct grid *grid);
