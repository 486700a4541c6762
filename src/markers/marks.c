#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#undef MAP_TYPE // base/map.h has its own

#include "markers/marks.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "control/control.h"

#define UNKNOWN_REGION "[unknown]"

// A thread may overwrite this many of its oldest changes while its log is being searched.
#define LOG_MARGIN 4096

struct sheet_view {
    const struct board_sheet *sheet; // NULL until it is mapped
    bool is_listed;                  // under its thread's id
    uint32_t earlier;                // 1 + the number of a sheet with the same id, or 0
    uint64_t changes_seen;           // at the last marks_since_last()
    uint64_t forgotten;              // when, or 0
};

struct marks {
    int fd;
    struct error *failure;
    struct board_head *head; // private memory if there is no board
    uint32_t sheet_limit;
    uint64_t epoch;
    pthread_mutex_t mapping;
    struct sheet_view views[BOARD_SHEETS];

    uint32_t listed;       // all sheets before this one are
    struct id_map by_tid;  // 1 + the number of a thread's latest sheet
    struct id_map regions; // by mark
};

// A larger file would get payoff killed, though the board takes no room on any disk.
static uint32_t sheets_allowed(void)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_FSIZE, &limit);
    uint32_t count = BOARD_SHEETS;
    while (count && board_sheet_offset(count) > limit.rlim_cur)
        count /= 2;
    return count;
}

static struct error *open_board(struct marks *marks)
{
    if (!marks->sheet_limit)
        return error_new("they need a higher limit on file size (ulimit -f)");
    AUTO_FD int fd = memfd_create(BOARD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)board_sheet_offset(marks->sheet_limit)) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0)
        return error_errno("cannot make a file in memory");
    AUTO_FD int known = fcntl(fd, F_DUPFD_CLOEXEC, BOARD_FIRST_FD);
    if (known < 0 || known >= BOARD_FIRST_FD + BOARD_FD_CHOICES)
        return error_new("they need descriptor %d to be free, and below ulimit -n", BOARD_FIRST_FD);
    void *head = mmap(NULL, sizeof *marks->head, PROT_READ | PROT_WRITE, MAP_SHARED, known, 0);
    if (head == MAP_FAILED)
        return error_errno("cannot map a file in memory");
    marks->head = head;
    marks->fd = take_fd(&known);
    return NULL;
}

struct marks *marks_create(enum board_purpose purpose)
{
    struct marks *marks = new_object(struct marks);
    pthread_mutex_init(&marks->mapping, NULL);
    marks->fd = -1;
    marks->sheet_limit = sheets_allowed();
    marks->epoch = clock_now();
    marks->failure = open_board(marks);
    if (marks->failure)
        marks->head = new_object(struct board_head);
    marks->head->purpose = purpose;
    marks->head->sheet_limit = marks->sheet_limit;
    marks->head->epoch = marks->epoch;
    return marks;
}

void marks_destroy(struct marks *marks)
{
    array_foreach (view, marks->views) {
        if (view->sheet)
            munmap((void *)view->sheet, sizeof *view->sheet);
    }
    if (marks->failure)
        free(marks->head);
    else
        munmap(marks->head, sizeof *marks->head);
    error_destroy(marks->failure);
    fd_release(&marks->fd);
    id_map_deinit(&marks->by_tid);
    id_map_deinit(&marks->regions);
    pthread_mutex_destroy(&marks->mapping);
    free(marks);
}

struct board_head *marks_head(struct marks *marks)
{
    return marks->head;
}

const char *marks_failure(const struct marks *marks)
{
    return marks->failure ? marks->failure->message : NULL;
}

void marks_accept_steering(struct marks *marks)
{
    struct board_head *head = marks->head;
    head->pause.size = control_own_address(CONTROL_PAUSE, &head->pause.address);
    head->resume.size = control_own_address(CONTROL_RESUME, &head->resume.address);
}

uint32_t marks_sheet_count(struct marks *marks)
{
    uint32_t claimed = marks->head->sheets_claimed;
    return MIN(claimed, marks->sheet_limit);
}

const struct board_sheet *marks_sheet(struct marks *marks, uint32_t number)
{
    if (number >= marks->sheet_limit || !marks->head->owners[number])
        return NULL;
    pthread_mutex_lock(&marks->mapping);
    const struct board_sheet *sheet = marks->views[number].sheet;
    if (!sheet) {
        void *mapped = mmap(NULL, sizeof *sheet, PROT_READ, MAP_SHARED, marks->fd,
                            (off_t)board_sheet_offset(number));
        sheet = marks->views[number].sheet = mapped == MAP_FAILED ? NULL : mapped;
    }
    pthread_mutex_unlock(&marks->mapping);
    if (!sheet)
        marks->head->troubles |= BOARD_NO_SHEET;
    return sheet;
}

uint32_t sheet_last_path(const struct board_sheet *sheet)
{
    return sheet->path_count % BOARD_PATHS;
}

uint32_t sheet_parent(const struct board_sheet *sheet, uint32_t path)
{
    uint32_t parent = sheet->paths[path].parent;
    return parent < path ? parent : 0;
}

void sheet_name(const struct board_sheet *sheet, uint32_t region, char name[BOARD_NAME_SIZE])
{
    memcpy(name, sheet->regions[region % BOARD_REGIONS].name, BOARD_NAME_SIZE);
    name[BOARD_NAME_SIZE - 1] = '\0';
}

static void list_new_sheets(struct marks *marks)
{
    uint32_t count = marks_sheet_count(marks);
    for (uint32_t number = marks->listed; number < count; number++) {
        struct sheet_view *view = &marks->views[number];
        if (!view->is_listed && marks_sheet(marks, number)) {
            uint32_t *latest =
                id_map_get(&marks->by_tid, (uint64_t)marks->head->owners[number], NULL);
            view->earlier = *latest;
            view->is_listed = true;
            *latest = number + 1;
        }
        marks->listed += number == marks->listed && view->is_listed;
    }
}

// The last sheet that a thread with this id had begun by that time, or NULL.
static struct sheet_view *view_at(struct marks *marks, pid_t tid, uint64_t time)
{
    list_new_sheets(marks);
    const uint32_t *latest = id_map_find(&marks->by_tid, (uint64_t)tid);
    uint32_t next = latest ? *latest : 0;
    while (next && marks->views[next - 1].sheet->began > time)
        next = marks->views[next - 1].earlier;
    return next ? &marks->views[next - 1] : NULL;
}

static uint64_t log_entry(const struct board_sheet *sheet, uint64_t position)
{
    return sheet->log[position % BOARD_LOG_SIZE];
}

// Gives the position after the last change that is no later than `time`.
static uint64_t search_log(const struct board_sheet *sheet, uint64_t low, uint64_t high,
                           uint64_t time)
{
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (log_entry(sheet, middle) >> BOARD_PATH_BITS <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t marks_at(struct marks *marks, pid_t tid, uint64_t time)
{
    const struct sheet_view *view = view_at(marks, tid, time);
    if (!view || (view->forgotten && time >= view->forgotten))
        return 0;
    const struct board_sheet *sheet = view->sheet;
    uint64_t count = sheet->log_count;
    uint64_t oldest = count - MIN(count, BOARD_LOG_SIZE - LOG_MARGIN);
    uint64_t after = search_log(sheet, oldest, count, time - marks->epoch);
    if (after == oldest)
        return oldest ? MARK_LOST : 0;
    uint32_t path = log_entry(sheet, after - 1) % BOARD_PATHS;
    if (sheet->log_count - after >= BOARD_LOG_SIZE - 1)
        return MARK_LOST;
    return BOARD_MARK((uint32_t)(view - marks->views), path);
}

uint32_t marks_since_last(struct marks *marks, pid_t tid, uint64_t time)
{
    struct sheet_view *view = view_at(marks, tid, time);
    if (!view)
        return 0;
    uint64_t former = view->changes_seen;
    view->changes_seen = view->sheet->log_count;
    return former == view->changes_seen ? marks_at(marks, tid, time) : MARK_MIXED;
}

void marks_forget(struct marks *marks, pid_t tid, uint64_t time)
{
    struct sheet_view *view = view_at(marks, tid, time);
    if (view && !view->forgotten)
        view->forgotten = time;
}

static uint32_t unknown_region(uint32_t mark, struct run_writer *writer)
{
    if (mark != MARK_MIXED)
        run_writer_note(writer,
                        "Some samples are in the region " UNKNOWN_REGION ": markers were called "
                        "faster than payoff could follow. Mark longer stretches.");
    return run_writer_intern(writer, RUN_REGIONS, &(struct run_region){ .name = UNKNOWN_REGION });
}

static uint32_t add_region(struct marks *marks, uint32_t mark, struct run_writer *writer)
{
    uint32_t number = mark >> BOARD_PATH_BITS;
    uint32_t path = mark % BOARD_PATHS;
    const struct board_sheet *sheet = marks_sheet(marks, number);
    if (!sheet || !path)
        return unknown_region(mark, writer);
    char name[BOARD_NAME_SIZE];
    sheet_name(sheet, sheet->paths[path].region, name);
    uint32_t parent = sheet_parent(sheet, path);
    struct run_region row = { name, marks_region(marks, BOARD_MARK(number, parent), writer) };
    return run_writer_intern(writer, RUN_REGIONS, &row);
}

uint32_t marks_region(struct marks *marks, uint32_t mark, struct run_writer *writer)
{
    if (!mark)
        return 0;
    const uint32_t *known = id_map_find(&marks->regions, mark);
    if (known)
        return *known;
    uint32_t id = add_region(marks, mark, writer);
    return *id_map_get(&marks->regions, mark, NULL) = id;
}

bool marks_include(struct marks *marks, uint32_t mark, const char *name)
{
    const struct board_sheet *sheet = marks_sheet(marks, mark >> BOARD_PATH_BITS);
    for (uint32_t path = mark % BOARD_PATHS; sheet && path; path = sheet_parent(sheet, path)) {
        char open[BOARD_NAME_SIZE];
        sheet_name(sheet, sheet->paths[path].region, open);
        if (text_equal(open, name))
            return true;
    }
    return false;
}
