#include "run/empty_run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "run/block.h"
#include "run/database.h"
#include "run/paths.h"

static struct error *fill(sqlite3 *database)
{
    AUTO(strbuf_deinit) struct strbuf sql = { 0 };
    strbuf_printf(&sql, "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d;",
                  RUN_APPLICATION_ID, RUN_FORMAT);
    array_foreach (table, schema) {
        AUTO_FREE char *create =
            table->is_packed ? block_create_sql(table) : schema_create_sql(table, "main");
        strbuf_printf(&sql, "%s;", create);
    }
    strbuf_puts(&sql, "INSERT INTO recording (program, command, collector, is_complete) "
                      "VALUES ('[unknown]', '', 'none', 0);"
                      "INSERT INTO metric (name, unit, basis, is_sampled, has_callers) "
                      "VALUES ('time', 'ns', 'measured', 1, 1); COMMIT");
    return database_execute(database, strbuf_text(&sql));
}

// They are made once, and last as long as the process.
static struct error *get_bytes(struct run_bytes *result)
{
    static struct run_bytes bytes;
    if (!bytes.bytes) {
        AUTO_PTR(sqlite3_close) sqlite3 *database = NULL;
        TRY(database_open(":memory:", SQLITE_OPEN_READWRITE | SQLITE_OPEN_MEMORY, &database));
        TRY(fill(database));
        sqlite3_int64 size = 0;
        bytes.bytes = sqlite3_serialize(database, "main", &size, 0);
        bytes.size = (size_t)size;
    }
    *result = bytes;
    return bytes.bytes ? NULL : error_new("out of memory");
}

typedef bool mover(const char *draft, const char *path);

// Some file systems have no hard links. There the name is taken first, and is empty for an instant.
static bool move_if_free(const char *draft, const char *path)
{
    if (link(draft, path) == 0)
        return true;
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && rename(draft, path) == 0;
}

// An earlier run's journal would be played back into the new file.
static bool move_over(const char *draft, const char *path)
{
    AUTO_FREE char *journal = database_journal_path(path);
    unlink(journal);
    return rename(draft, path) == 0;
}

static struct error *write_and_move(const char *path, mover *move)
{
    struct run_bytes bytes = { 0 };
    TRY(get_bytes(&bytes));
    AUTO_FREE char *folder = path_folder(path);
    AUTO_FREE char *draft = xasprintf("%s/.payoff.XXXXXX" RUN_DRAFT_SUFFIX, folder);
    AUTO_FD int fd = mkostemps(draft, strlen(RUN_DRAFT_SUFFIX), O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot create %s", path);
    struct error *error = file_fill(take_fd(&fd), path, bytes.bytes, bytes.size);
    if (!error && !move(draft, path))
        error = error_errno("cannot create %s", path);
    unlink(draft);
    return error;
}

// A signal that ends payoff must wait, or it would leave the draft behind.
static struct error *place(const char *path, mover *move)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    struct error *error = write_and_move(path, move);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return error;
}

struct error *empty_run_create(const char *path)
{
    // Made now even if the path is taken: by the time that it is replaced, the program is running.
    TRY(get_bytes(&(struct run_bytes){ 0 }));
    if (lstat(path, &(struct stat){ 0 }) == 0) {
        errno = EEXIST;
        return error_errno("cannot create %s", path);
    }
    AUTO_FREE char *journal = database_journal_path(path);
    unlink(journal); // of a run that has been deleted
    return place(path, move_if_free);
}

struct error *empty_run_replace(const char *path)
{
    return place(path, move_over);
}

bool empty_run_is_at(const char *path)
{
    struct run_bytes bytes = { 0 };
    AUTO(strbuf_deinit) struct strbuf contents = { 0 };
    return succeeded(get_bytes(&bytes)) && succeeded(file_read(path, bytes.size, &contents)) &&
           contents.count == bytes.size && memcmp(contents.items, bytes.bytes, bytes.size) == 0;
}
