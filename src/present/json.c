#include "present/json.h"

#include <inttypes.h>
#include <math.h>

#include "present/escape.h"

#define JSON_FORMAT 1

// ASCII alone, so that no character of a name can act on a terminal.
#define DUMP_FLAGS (JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

static void dump(json_t *value, FILE *stream)
{
    json_dumpf(value, stream, DUMP_FLAGS);
    json_decref(value);
}

json_t *json_of_text(const char *text)
{
    if (!text)
        return json_null();
    AUTO(strbuf_deinit) struct strbuf valid = { 0 };
    escape_invalid_utf8(&valid, text);
    return json_string(strbuf_text(&valid)) ?: json_null();
}

json_t *json_of_integer(int64_t integer)
{
    return integer == RUN_UNKNOWN ? json_null() : json_integer(integer);
}

json_t *json_of_real(double real)
{
    return isfinite(real) ? json_real(real) : json_null();
}

json_t *json_of_rounded(double real)
{
    return json_of_real(round(real * 1000) / 1000);
}

json_t *json_of_count(double count)
{
    return fabs(count) < 0x1p53 ? json_integer((json_int_t)count) : json_of_real(count);
}

// Hexadecimal text, since many readers of JSON lose the low bits of a large number.
json_t *json_of_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

json_t *json_of_line(uint32_t line)
{
    return line ? json_integer(line) : json_null();
}

json_t *json_of_strings(const struct string_vec *strings)
{
    json_t *list = json_array();
    vec_foreach (text, strings)
        json_array_append_new(list, json_of_text(*text));
    return list;
}

json_t *json_of_value(const struct column *column, struct value value)
{
    if (value.type == VALUE_INTEGER && column->kind == COLUMN_ADDRESS)
        return json_of_address((uint64_t)value.integer);
    if (value.type == VALUE_INTEGER)
        return json_integer(value.integer);
    return value.type == VALUE_REAL ? json_real(value.real) : json_of_text(value.text);
}

static void set_member(json_t *object, const char *name, json_t *value)
{
    AUTO(strbuf_deinit) struct strbuf valid = { 0 };
    escape_invalid_utf8(&valid, name);
    json_object_set_new(object, strbuf_text(&valid), value);
}

static json_t *json_of_row(const struct table *table, size_t row)
{
    json_t *object = json_object();
    const struct value *value = table_row(table, row);
    vec_foreach (column, &table->columns)
        set_member(object, column->name, json_of_value(column, *value++));
    return object;
}

json_t *json_of_rows(const struct table *table)
{
    json_t *list = json_array();
    for (size_t row = 0; row < table->row_count; row++)
        json_array_append_new(list, json_of_row(table, row));
    return list;
}

json_t *json_of_overview(const struct overview *overview)
{
    const struct run_recording *first = overview->first;
    json_t *object = json_object();
    set_member(object, "program", json_of_text(first->program));
    set_member(object, "command", json_of_text(first->command));
    set_member(object, "note", json_of_text(first->label));
    set_member(object, "collector", json_of_text(first->collector));
    set_member(object, "rate", json_of_line(first->rate));
    set_member(object, "status", json_of_integer(first->status));
    set_member(object, "files", json_integer((json_int_t)overview->file_count));
    set_member(object, "ranks", json_integer((json_int_t)overview->rank_count));
    set_member(object, "processes", json_integer((json_int_t)overview->process_count));
    set_member(object, "threads", json_integer((json_int_t)overview->thread_count));
    set_member(object, "elapsed", json_of_real(overview->elapsed));
    set_member(object, "user_time", json_of_real(overview->user_time));
    set_member(object, "system_time", json_of_real(overview->system_time));
    if (first->rate) {
        set_member(object, "samples", json_integer(overview->samples));
        set_member(object, "lost", json_integer(overview->lost));
        set_member(object, "throttled", json_integer(overview->throttled));
        set_member(object, "truncated_share", json_of_real(overview->truncated_share));
    }
    return object;
}

void json_begin_document(const struct strset *notes, FILE *stream)
{
    fprintf(stream, "{\"format\": %d", JSON_FORMAT);
    json_add_member("notes", json_of_strings(&notes->strings), stream);
}

void json_end_document(FILE *stream)
{
    fputs("}\n", stream);
}

void json_begin_list(const char *name, FILE *stream)
{
    fprintf(stream, ",\n \"%s\": [", name);
}

void json_add_item(size_t position, json_t *item, FILE *stream)
{
    fputs(position ? ",\n  " : "\n  ", stream);
    dump(item, stream);
}

void json_end_list(FILE *stream)
{
    fputc(']', stream);
}

void json_add_member(const char *name, json_t *value, FILE *stream)
{
    if (!json_array_size(value)) {
        fprintf(stream, ",\n \"%s\": ", name);
        dump(value, stream);
        return;
    }
    json_begin_list(name, stream);
    for (size_t i = 0; i < json_array_size(value); i++)
        json_add_item(i, json_incref(json_array_get(value, i)), stream);
    json_end_list(stream);
    json_decref(value);
}

void json_add_members(json_t *object, FILE *stream)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        json_add_member(json_object_iter_key(at), json_incref(json_object_iter_value(at)), stream);
    json_decref(object);
}

void json_add_rows(const char *name, const struct table *table, FILE *stream)
{
    json_begin_list(name, stream);
    for (size_t row = 0; row < table->row_count; row++)
        json_add_item(row, json_of_row(table, row), stream);
    json_end_list(stream);
}

json_t *json_of_totals(const struct table *table)
{
    json_t *totals = json_object();
    vec_foreach (column, &table->columns) {
        if (column->basis)
            set_member(totals, column->name, json_of_value(column, column->total));
    }
    return totals;
}

json_t *json_of_bases(const struct table *table)
{
    json_t *bases = json_object();
    vec_foreach (column, &table->columns) {
        if (column->basis)
            set_member(bases, column->name, json_of_text(basis_name(column->basis)));
    }
    return bases;
}

void json_add_totals(const struct table *table, FILE *stream)
{
    json_add_member("totals", json_of_totals(table), stream);
    json_add_member("basis", json_of_bases(table), stream);
    json_add_member("omitted_rows", json_integer((json_int_t)table->omitted_rows), stream);
}

void json_write_text(const char *text, FILE *stream)
{
    json_t *string = json_of_text(text);
    json_dumpf(string, stream, JSON_ENCODE_ANY);
    json_decref(string);
}
