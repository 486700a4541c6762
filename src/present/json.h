// JSON documents. Each is an object with "format" and "notes", and then the members added here.
// Long lists are written an item at a time, so that they are never in memory twice.
#pragma once

#include <jansson.h>

#include "analyze/overview.h"
#include "analyze/table.h"

void json_begin_document(const struct strset *notes, FILE *stream);
void json_end_document(FILE *stream);

// Takes the reference to `value`.
void json_add_member(const char *name, json_t *value, FILE *stream);

// Adds each member of `object`, and takes the reference to that.
void json_add_members(json_t *object, FILE *stream);

// A list that is written an item at a time. Items count from 0, and their references are taken.
void json_begin_list(const char *name, FILE *stream);
void json_add_item(size_t position, json_t *item, FILE *stream);
void json_end_list(FILE *stream);

// Adds the table's rows as the list `name`, of objects.
void json_add_rows(const char *name, const struct table *table, FILE *stream);

// Adds "totals" and "basis", with a member for each figure, and "omitted_rows".
void json_add_totals(const struct table *table, FILE *stream);

// Writes a quoted string, for documents in other tools' formats.
void json_write_text(const char *text, FILE *stream);

// New references. What is not known is null: NULL, NAN, RUN_UNKNOWN, or a line of 0.
json_t *json_of_text(const char *text);
json_t *json_of_integer(int64_t integer);
json_t *json_of_real(double real);
json_t *json_of_rounded(double real); // to three places
json_t *json_of_count(double count);  // an integer, if it is small enough to be exact
json_t *json_of_address(uint64_t address);
json_t *json_of_line(uint32_t line);
json_t *json_of_strings(const struct string_vec *strings);
json_t *json_of_value(const struct column *column, struct value value);
json_t *json_of_rows(const struct table *table);
json_t *json_of_totals(const struct table *table);
json_t *json_of_bases(const struct table *table);
json_t *json_of_overview(const struct overview *overview);
