#include "run/database.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "run/migration.h"
#include "run/private_copy.h"
#include "run/schema.h"

#define BUSY_TIMEOUT_MS 10000

// A file that has not changed for so many seconds is taken to have no recorder.
#define LONGEST_SILENCE 3600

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
    if (fd < 0 && errno == EACCES) {
        return error_advise(
            error_errno("cannot open %s", path),
            "Its owner can share it with chmod, or by recording with PAYOFF_FILE_MODE=644");
    }
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno("cannot open %s", path);
    *size = status.st_size;
    if (S_ISREG(status.st_mode) && status.st_size == 0)
        return error_new("%s is empty. Copy it again, or record it again", path);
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

char *database_journal_path(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return xasprintf("%s-journal", real ?: path);
}

static bool has_journal(const char *path)
{
    AUTO_FREE char *journal = database_journal_path(path);
    return access(journal, F_OK) == 0;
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
    if (!format || !page_size || (size % page_size && !has_journal(path)))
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

bool database_has_table(sqlite3 *database, const char *name)
{
    return sqlite3_table_column_metadata(database, "main", name, NULL, NULL, NULL, NULL, NULL,
                                         NULL) == SQLITE_OK;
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

// Some Lustre and NFS mounts do, and SQLite takes that for a busy or a broken file.
static bool refuses_locks(const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct flock first_byte = { .l_type = F_RDLCK, .l_len = 1 };
    return fd >= 0 && fcntl(fd, F_SETLK, &first_byte) < 0 && errno != EAGAIN && errno != EACCES;
}

struct error *database_open(const char *path, int flags, sqlite3 **result)
{
    // SQLite reads a meaning into names such as ":memory:" and "file:x".
    AUTO_FREE char *plain = xasprintf("%s%s", path[0] == '/' ? "" : "./", path);
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    const char *vfs = !(flags & SQLITE_OPEN_MEMORY) && refuses_locks(path) ? "unix-none" : NULL;
    if (sqlite3_open_v2(plain, &database, flags | SQLITE_OPEN_NOMUTEX, vfs))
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

// With no locks, nothing would keep a commit from changing the file under its reader.
static bool may_change_unseen(const char *path)
{
    struct stat status;
    return refuses_locks(path) && stat(path, &status) == 0 &&
           time(NULL) - status.st_mtime < LONGEST_SILENCE;
}

// Gives SQLite's verdict in `code`.
static struct error *open_and_begin(const char *path, int flags, sqlite3 **database, int *code)
{
    TRY(database_open(path, flags, database));
    *code = begin_reading(*database);
    return NULL;
}

struct error *database_open_run(const char *path, sqlite3 **result)
{
    uint32_t format = 0;
    TRY(check_header(path, &format));
    AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
    int code = SQLITE_READONLY_ROLLBACK;
    if (!may_change_unseen(path))
        TRY(open_and_begin(path, SQLITE_OPEN_READONLY, &database, &code));
    if (code == SQLITE_READONLY_ROLLBACK) { // a commit is half made, which only a writer can undo
        sqlite3_close(take(&database));
        AUTO(private_copy_deinit) struct private_copy copy = { 0 };
        TRY(private_copy_init(&copy, path));
        TRY(open_and_begin(copy.path, SQLITE_OPEN_READWRITE, &database, &code));
    }
    if (code == SQLITE_BUSY)
        return error_new("%s is locked by another program. Try again when that has ended", path);
    if (code != SQLITE_OK)
        return database_damaged(database_error(database), path);
    TRY(database_damaged(migration_apply(database, format), path));
    *result = take(&database);
    return NULL;
}
