#include "run/amend.h"

#include "run/database.h"
#include "run/table_writer.h"

struct error *run_amend_begin(const char *path, struct run_amendment *amendment)
{
    TRY(database_open(path, SQLITE_OPEN_READWRITE, &amendment->database));
    return database_execute(amendment->database, "PRAGMA synchronous = OFF; BEGIN");
}

struct error *run_amend_add(struct run_amendment *amendment, enum run_table table, const void *row)
{
    AUTO(table_writer_deinit) struct table_writer writer = { 0 };
    TRY(table_writer_init(&writer, amendment->database, &schema[table]));
    return table_writer_put(&writer, ++amendment->counts[table], row);
}

struct error *run_amend_commit(struct run_amendment *amendment)
{
    return database_execute(amendment->database, "COMMIT");
}

void run_amendment_deinit(struct run_amendment *amendment)
{
    sqlite3_close(amendment->database);
}

struct error *run_amend_paths(const char *path, const char *prefix)
{
    static const char *const columns[][2] = {
        { "recording", "program" }, { "recording", "command" }, { "process", "command" },
        { "module", "path" },       { "module", "remedy" },     { "file", "path" },
        { "note", "text" },
    };
    AUTO(run_amendment_deinit) struct run_amendment amendment = { 0 };
    TRY(run_amend_begin(path, &amendment));
    array_foreach (column, columns) {
        AUTO_FREE char *sql = xasprintf("UPDATE %s SET %s = replace(%s, ?, '')", (*column)[0],
                                        (*column)[1], (*column)[1]);
        AUTO_PTR(sqlite3_finalize) sqlite3_stmt *update = NULL;
        TRY(database_prepare(amendment.database, sql, &update));
        sqlite3_bind_text(update, 1, prefix, -1, SQLITE_STATIC);
        if (sqlite3_step(update) != SQLITE_DONE)
            return database_error(amendment.database);
    }
    return run_amend_commit(&amendment);
}
