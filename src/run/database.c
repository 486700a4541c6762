#include "run/database.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "run/migration.h"
#include "run/schema.h"

#define BUSY_TIMEOUT_MS 10000

// The first bytes of an SQLite file. Numbers are big-endian.
struct header {
    char magic[16];
    uint16_t page_size;
    uint8_t other[42];
    uint32_t user_version;
    uint32_t vacuum_mode;
    uint32_t application_id;
};

static struct error *read_header(const char *path, struct header *header, off_t *size)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno("cannot open %s", path);
    *size = status.st_size;
    if (S_ISREG(status.st_mode) && status.st_size == 0)
        return error_new("%s is empty. If it is being recorded, try again in a second", path);
    bool is_run_file = S_ISREG(status.st_mode) &&
                       pread(fd, header, sizeof *header, 0) == sizeof *header &&
                       memcmp(header->magic, "SQLite format 3", sizeof header->magic) == 0 &&
                       be32toh(header->application_id) == RUN_APPLICATION_ID;
    if (!is_run_file)
        return error_new("%s is not a run file. Make one with: payoff record PROGRAM", path);
    return NULL;
}

bool database_is_run_file(const char *path)
{
    struct header header;
    off_t size;
    return succeeded(read_header(path, &header, &size));
}

static struct error *check_header(const char *path, uint32_t *result)
{
    struct header header = { 0 };
    off_t size = 0;
    TRY(read_header(path, &header, &size));
    uint32_t format = be32toh(header.user_version);
    if (format > RUN_FORMAT) {
        return error_new("%s is a run file of format %u, and this payoff reads up to format %d. "
                         "Open it with a newer payoff",
                         path, format, RUN_FORMAT);
    }
    uint16_t page_size = be16toh(header.page_size);
    if (!format || !page_size || size % page_size)
        return database_damaged(error_new("it is truncated, or its header is wrong"), path);
    *result = format;
    return NULL;
}

struct error *database_error(sqlite3 *database)
{
    int code = sqlite3_errcode(database);
    int errnum = sqlite3_system_errno(database);
    if (errnum && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return error_new("%s (%s)", sqlite3_errmsg(database), strerror(errnum));
    return error_new("%s", sqlite3_errmsg(database));
}

struct error *database_damaged(struct error *cause, const char *path)
{
    return error_advise(error_wrap(cause, "the run file %s is damaged or truncated", path),
                        "Copy it again, or record it again");
}

struct error *database_execute(sqlite3 *database, const char *sql)
{
    return sqlite3_exec(database, sql, NULL, NULL, NULL) ? database_error(database) : NULL;
}

struct error *database_prepare(sqlite3 *database, const char *sql, sqlite3_stmt **result)
{
    return sqlite3_prepare_v2(database, sql, -1, result, NULL) ? database_error(database) : NULL;
}

struct scan {
    database_visitor *visit;
    void *context;
    struct error *error;
};

static void scan_row(sqlite3_context *call, UNUSED int count, sqlite3_value **columns)
{
    struct scan *scan = sqlite3_user_data(call);
    scan->error = scan->visit(scan->context, columns);
    if (scan->error)
        sqlite3_result_error_code(call, SQLITE_ABORT);
}

static void end_scan(UNUSED sqlite3_context *call)
{
}

// An aggregate function gets its rows without SQLite returning after each.
struct error *database_scan(sqlite3 *database, const char *columns, const char *source,
                            database_visitor *visit, void *context)
{
    struct scan scan = { visit, context, NULL };
    sqlite3_create_function(database, "visit", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, &scan, NULL,
                            scan_row, end_scan);
    AUTO_FREE char *sql = xasprintf("SELECT visit(%s) FROM %s", columns, source);
    struct error *error = database_execute(database, sql);
    if (!scan.error)
        return error;
    error_destroy(error);
    return scan.error;
}

struct error *database_open(const char *path, int flags, sqlite3 **result)
{
    // SQLite reads a meaning into names such as ":memory:" and "file:x".
    AUTO_FREE char *plain = xasprintf("%s%s", path[0] == '/' ? "" : "./", path);
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    if (sqlite3_open_v2(plain, &database, flags | SQLITE_OPEN_NOMUTEX, NULL))
        return error_wrap(database_error(database), "cannot open %s", path);
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
    *result = take(&database);
    return NULL;
}

static int begin_reading(sqlite3 *database)
{
    sqlite3_exec(database, "PRAGMA temp_store = MEMORY; BEGIN; SELECT count(*) FROM sqlite_schema",
                 NULL, NULL, NULL);
    return sqlite3_extended_errcode(database);
}

// A recorder that was killed amid a commit leaves a journal, which only a writer can play back.
static struct error *undo_last_commit(const char *path)
{
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(database_open(path, SQLITE_OPEN_READWRITE, &database));
    if (begin_reading(database) == SQLITE_OK)
        return NULL;
    return error_new("%s was cut off while it was being written, and cannot be mended here. "
                     "Copy it and %s-journal to a folder where you can write",
                     path, path);
}

struct error *database_open_run(const char *path, sqlite3 **result)
{
    uint32_t format = 0;
    TRY(check_header(path, &format));
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    TRY(database_open(path, SQLITE_OPEN_READONLY, &database));
    int code = begin_reading(database);
    if (code == SQLITE_READONLY_ROLLBACK) {
        sqlite3_close(take(&database));
        TRY(undo_last_commit(path));
        TRY(database_open(path, SQLITE_OPEN_READONLY, &database));
        code = begin_reading(database);
    }
    if (code == SQLITE_BUSY)
        return error_new("%s is locked by another program. Try again when that has ended", path);
    if (code != SQLITE_OK)
        return database_damaged(database_error(database), path);
    TRY(database_damaged(migration_apply(database, format), path));
    *result = take(&database);
    return NULL;
}
