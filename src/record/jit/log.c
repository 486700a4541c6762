#include "record/jit/log.h"

#include "base/clock.h"

#define FIRST_PIECE_SIZE MIB
#define LAST_PIECE_SIZE (64 * MIB)

typedef size_t format_reader(struct jit_reading *reading, struct cursor bytes);

void jit_log_deinit(struct jit_log *log)
{
    jit_reading_deinit(&log->map.reading);
    jit_reading_deinit(&log->dump.reading);
}

// A piece grows until it holds a whole record. At the end, a last line needs no line feed.
static void read_rest(struct jit_file *file, int fd, off_t end, format_reader *reader, bool is_last)
{
    size_t most = FIRST_PIECE_SIZE;
    while (file->offset < end && !file->reading.is_hopeless && most <= LAST_PIECE_SIZE) {
        size_t wanted = MIN(most, (size_t)(end - file->offset));
        AUTO_FREE uint8_t *piece = xmalloc(wanted + 1);
        ssize_t count = pread(fd, piece, wanted, file->offset);
        size_t size = count < 0 ? 0 : (size_t)count;
        bool is_all = size < most;
        if (is_all && is_last && reader == jit_read_map)
            piece[size++] = '\n';
        file->reading.time = clock_now();
        size_t used = reader(&file->reading, cursor_over(piece, size));
        file->offset += (off_t)used;
        if (is_all)
            return;
        most *= used ? 1 : 2;
    }
}

static void read_file(const struct jit_log *log, struct jit_file *file, int fd,
                      format_reader *reader)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    file->distrust = jit_site_distrusts(log->site, &status);
    if (file->distrust)
        return;
    if (status.st_ino != file->inode || status.st_size < file->offset) { // it was begun anew
        file->inode = status.st_ino;
        file->offset = 0;
        file->reading.has_header = false;
    }
    file->reading.previous_time = log->read_time;
    read_rest(file, fd, status.st_size, reader, log->is_complete);
}

static void note_faults(const struct jit_file *file, const char *name, struct run_writer *writer)
{
    if (file->distrust)
        run_writer_note(writer, "%s was not used to name generated code: %s.", name,
                        file->distrust);
    else if (file->reading.damaged_count || file->reading.is_hopeless)
        run_writer_note(writer, "%s is damaged, so some generated code may have no name.", name);
}

void jit_log_read(struct jit_log *log, bool is_last, struct run_writer *writer)
{
    struct jit_site *site = log->site;
    if (log->is_complete)
        return;
    log->is_complete = is_last || site->has_ended;
    uint64_t start = clock_now();
    AUTO_FD int map_fd = jit_site_open_map(site);
    read_file(log, &log->map, map_fd, jit_read_map);
    read_file(log, &log->dump, site->dump_fd, jit_read_dump);
    log->read_time = start;
    if (!log->is_complete)
        return;

    AUTO_FREE char *map_name = xasprintf("/tmp/perf-%d.map", site->inner_pid);
    AUTO_FREE char *dump_name = xasprintf("The jitdump file of process %d", site->pid);
    note_faults(&log->map, map_name, writer);
    note_faults(&log->dump, dump_name, writer);
    jit_site_close(site);
}

bool jit_log_lags(const struct jit_log *log, uint64_t time)
{
    const struct jit_reading *dump = &log->dump.reading;
    return !log->is_complete && log->site->dump_fd >= 0 && !dump->is_hopeless &&
           dump->last_record_time <= time;
}

struct jit_match jit_log_find(const struct jit_log *log, uint64_t address, uint64_t time)
{
    struct jit_match match = jit_table_find(&log->dump.reading.table, address, time);
    return match.code ? match : jit_table_find(&log->map.reading.table, address, time);
}
