#include "analyze/query/sql.h"

#include <ctype.h>

#include "base/progress.h"
#include "base/text.h"
#include "run/database.h"
#include "run/virtual_table.h"

#define SQLITE_MEMORY_LIMIT (2048 * MIB)
#define RESULT_MEMORY_LIMIT (1024 * MIB)
#define STEPS_BETWEEN_UPDATES 1000000

EMBED_FILE(convenient_views, "src/analyze/query/views.sql");

static int authorize(void *context UNUSED, int action, const char *first, const char *second,
                     const char *database UNUSED, const char *trigger UNUSED)
{
    bool is_allowed =
        action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE;
    if (action == SQLITE_FUNCTION)
        is_allowed = !text_equal(second, "load_extension") && !text_equal(second, "fts3_tokenizer");
    if (action == SQLITE_PRAGMA)
        is_allowed =
            text_equal(first, "table_info") || text_equal(first, "table_list") ||
            (!second && (text_equal(first, "user_version") || text_equal(first, "application_id")));
    return is_allowed ? SQLITE_OK : SQLITE_DENY;
}

struct error *sql_confine(sqlite3 *database)
{
    TRY(database_execute(database, "PRAGMA temp_store = MEMORY; PRAGMA query_only = ON"));
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    sqlite3_hard_heap_limit64(SQLITE_MEMORY_LIMIT);
    sqlite3_set_authorizer(database, authorize, NULL);
    return NULL;
}

struct error *sql_point_at(struct error *error, const char *text, int offset)
{
    AUTO(strbuf_deinit) struct strbuf shown = { 0 };
    int column = 0;
    for (int i = 0; text[i]; i++) {
        unsigned char byte = (unsigned char)text[i];
        strbuf_putc(&shown, isspace(byte) ? ' ' : text[i]);
        bool continues_a_letter = (byte & 0xc0) == 0x80;
        column += i < offset && !continues_a_letter;
    }
    if (offset >= 0)
        strbuf_printf(&shown, "\n    %*s^", column, "");
    AUTO_FREE char *cause = error->message;
    error->message = xasprintf("%s\n    %s", cause, strbuf_text(&shown));
    return error;
}

static const char *blob_text(sqlite3_value *blob, struct strset *strings)
{
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    const uint8_t *bytes = sqlite3_value_blob(blob);
    text_add_hex(&text, bytes, (size_t)sqlite3_value_bytes(blob));
    return strset_intern(strings, strbuf_text(&text));
}

struct value sql_column_value(sqlite3_stmt *statement, int column, struct strset *strings)
{
    sqlite3_value *value = sqlite3_column_value(statement, column);
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        return value_integer(sqlite3_value_int64(value));
    case SQLITE_FLOAT:
        return value_real(sqlite3_value_double(value));
    case SQLITE_TEXT:
        return value_text(strset_intern(strings, (const char *)sqlite3_value_text(value)));
    case SQLITE_BLOB:
        return value_text(blob_text(value, strings));
    default:
        return (struct value){ 0 };
    }
}

static struct error *prepare_query(sqlite3 *database, const char *query, sqlite3_stmt **statement)
{
    const char *rest;
    int code = sqlite3_prepare_v2(database, query, -1, statement, &rest);
    if (code == SQLITE_AUTH || strstr(sqlite3_errmsg(database), "not authorized") ||
        (*statement && !sqlite3_stmt_readonly(*statement)))
        return error_usage("a query can only read the run: use SELECT, and load no extension");
    if (code) {
        struct error *error = error_usage("%s", sqlite3_errmsg(database));
        if (text_starts_with(error->message, "no such"))
            error = error_advise(error, "To list them: payoff sql 'SELECT sql FROM sqlite_schema'");
        return sql_point_at(error, query, sqlite3_error_offset(database));
    }
    AUTO_PTR(sqlite3_finalize) sqlite3_stmt *second = NULL;
    if (!*statement || sqlite3_prepare_v2(database, rest, -1, &second, NULL) || second)
        return error_usage("give exactly one query, such as 'SELECT name FROM function'");
    return NULL;
}

// JSON needs every name to be different.
static void add_columns(sqlite3_stmt *statement, struct table *table)
{
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = sqlite3_column_name(statement, i);
        AUTO_FREE char *numbered = xasprintf("%s:%d", name, i + 1);
        bool is_taken = table_find_column(table, name) >= 0;
        table_add_column(table, (struct column){ .name = is_taken ? numbered : name });
    }
}

static struct error *add_rows(sqlite3_stmt *statement, const char *path, struct table *table)
{
    int count = sqlite3_column_count(statement);
    int first = path ? 1 : 0;
    if (table->columns.count == (size_t)first)
        add_columns(statement, table);
    if (table->columns.count != (size_t)first + (size_t)count)
        return error_new("the query gives other columns here than for the first run");
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        if (table->cells.count * sizeof(struct value) > RESULT_MEMORY_LIMIT)
            return error_new("the query gives too many rows to hold. Add a LIMIT");
        struct value *row = table_add_row(table);
        row[0] = table_keep(table, value_text(path));
        for (int i = 0; i < count; i++)
            row[first + i] = sql_column_value(statement, i, &table->strings);
    }
    return code == SQLITE_DONE ? NULL : database_error(sqlite3_db_handle(statement));
}

static int show_progress(void *progress)
{
    progress_add(progress, 1);
    return 0;
}

struct error *sql_query(const struct string_vec *paths, const char *query, struct table *table)
{
    AUTO(progress_end) struct progress progress = progress_begin("Querying (Ctrl-C stops it)", 0);
    bool names_runs = paths->count > 1;
    table->is_verbatim = true;
    if (names_runs)
        table_add_column(table, (struct column){ .name = "run", .kind = COLUMN_PATH });
    vec_foreach (path, paths) {
        AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
        AUTO_PTR(sqlite3_finalize) sqlite3_stmt *statement = NULL;
        TRY(database_open_run(*path, &database));
        TRY(database_damaged(virtual_tables_add(database), *path));
        TRY(database_damaged(database_execute(database, convenient_views), *path));
        TRY(sql_confine(database));
        sqlite3_progress_handler(database, STEPS_BETWEEN_UPDATES, show_progress, &progress);
        TRY(prepare_query(database, query, &statement));
        TRY(error_wrap(add_rows(statement, names_runs ? *path : NULL, table), "querying %s",
                       *path));
    }
    return NULL;
}
