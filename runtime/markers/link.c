// Finds the payoff that runs this program, and maps its board.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "runtime/confinement/confinement.h"
#include "runtime/markers/internal.h"

#define BOARD_LINK "/memfd:" BOARD_NAME " (deleted)"
#define MOST_ANCESTORS 32
#define STOCK_SHEETS 64

static struct board_head *no_board;
struct board_head **payoff_board = &no_board;

static char board_path[64];
static pid_t own_pid;
static bool may_be_confined;

// Sheets that such a process has mapped beforehand.
static struct {
    char *sheets;
    uint32_t first;
    uint32_t count;
} stock;

static bool is_board(const char *path)
{
    char target[sizeof BOARD_LINK];
    return readlink(path, target, sizeof target) == sizeof target - 1 &&
           memcmp(target, BOARD_LINK, sizeof target - 1) == 0;
}

// The board is opened anew each time, because the program may close any descriptor.
static void *map_part(uint64_t offset, size_t size)
{
    int fd = is_board(board_path) ? open(board_path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    void *part = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    close(fd);
    if (part == MAP_FAILED)
        return NULL;
    madvise(part, size, MADV_DONTFORK);
    madvise(part, size, MADV_DONTDUMP);
    return part;
}

static bool holds_board(pid_t pid)
{
    for (int fd = BOARD_FIRST_FD; fd < BOARD_FIRST_FD + BOARD_FD_CHOICES; fd++) {
        snprintf(board_path, sizeof board_path, "/proc/%d/fd/%d", pid, fd);
        if (is_board(board_path))
            return true;
    }
    return false;
}

struct lineage {
    pid_t parent; // 0 if it has none
    long filters; // of seccomp
};

// Newer headers give strtol() a name that older C libraries lack.
static long field_of(const char *status, const char *name)
{
    const char *field = strstr(status, name);
    long number = 0;
    for (const char *at = field ? field + strlen(name) : ""; *at >= '0' && *at <= '9'; at++)
        number = 10 * number + (*at - '0');
    return number;
}

// With the calls that the loader needs too, and no others. A `pid` of 0 is this process.
static struct lineage lineage_of(pid_t pid)
{
    char text[8192] = "/proc/self/status";
    if (pid)
        snprintf(text, sizeof text, "/proc/%d/status", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (struct lineage){ 0 };
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size < 0 ? 0 : size] = '\0';
    // Kernels before 5.9 do not count the filters.
    return (struct lineage){ (pid_t)field_of(text, "\nPPid:\t"),
                             field_of(text, "\nSeccomp_filters:\t")
                                 ?: field_of(text, "\nSeccomp:\t") };
}

// A filter that an ancestor does not have was added since, and may forbid the search itself.
static bool find_board(void)
{
    struct lineage own = lineage_of(0);
    pid_t pid = own.parent;
    for (int i = 0; pid > 0 && i < MOST_ANCESTORS; i++) {
        struct lineage ancestor = lineage_of(pid);
        if (ancestor.filters != own.filters)
            return false;
        if (holds_board(pid))
            return true;
        pid = ancestor.parent;
    }
    return false;
}

bool payoff_link_may_call(void)
{
    return !may_be_confined;
}

bool payoff_link_allows_call(void)
{
    if (may_be_confined)
        payoff_link_report(BOARD_CONFINED);
    return !may_be_confined;
}

bool payoff_link_renew(void)
{
    own_pid = payoff_thread_id();
    *payoff_board = may_be_confined ? NULL : map_part(0, sizeof(struct board_head));
    return *payoff_board;
}

// The sheets that are to be claimed next.
static void map_stock(void)
{
    stock.first = (*payoff_board)->sheets_claimed;
    for (stock.count = STOCK_SHEETS; stock.count; stock.count /= 2) {
        uint64_t start = board_sheet_offset(stock.first);
        stock.sheets = map_part(start, board_sheet_offset(stock.first + stock.count) - start);
        if (stock.sheets)
            return;
    }
}

static bool prepare_for_confinement(void)
{
    enum confinement confinement = payoff_foresee_confinement(SIZE_MAX);
    may_be_confined = confinement != CONFINEMENT_NONE;
    if (confinement == CONFINEMENT_CALLS)
        map_stock();
    if (confinement != CONFINEMENT_CLOCK)
        return true;
    payoff_link_report(BOARD_NO_CLOCK);
    *payoff_board = NULL;
    return false;
}

bool payoff_link_find(void)
{
    if (!find_board())
        return false;
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || madvise(page, 1, MADV_WIPEONFORK) < 0)
        return false;
    payoff_board = page;
    bool is_linked = payoff_link_renew() && prepare_for_confinement();
    own_pid = getpid(); // a plugin may be loaded by any thread
    return is_linked;
}

struct board_sheet *payoff_link_map_sheet(uint32_t number)
{
    uint64_t offset = board_sheet_offset(number);
    if (number - stock.first < stock.count)
        return (void *)(stock.sheets + (offset - board_sheet_offset(stock.first)));
    return payoff_link_allows_call() ? map_part(offset, sizeof(struct board_sheet)) : NULL;
}

void payoff_link_unmap_sheet(struct board_sheet *sheet)
{
    if (payoff_link_may_call())
        munmap(sheet, sizeof *sheet);
}

// The kernel draws these bytes at each exec. Either half alone is a secret of the C library's.
static uint64_t program_identity(void)
{
    uint64_t halves[2];
    memcpy(halves, (const void *)getauxval(AT_RANDOM), sizeof halves);
    return halves[0] ^ halves[1];
}

static struct board_sheet *find_own_sheet(uint32_t *number)
{
    struct board_head *board = *payoff_board;
    uint32_t claimed = board->sheets_claimed;
    uint32_t after = claimed < board->sheet_limit ? claimed : board->sheet_limit;
    for (pid_t tid = payoff_thread_id(); after && board->owners[after - 1] != tid;)
        after--;
    struct board_sheet *sheet = after ? payoff_link_map_sheet(after - 1) : NULL;
    if (!sheet)
        return NULL;
    if (sheet->users && sheet->pid == own_pid && sheet->program == program_identity()) {
        *number = after - 1;
        return sheet;
    }
    payoff_link_unmap_sheet(sheet);
    return NULL;
}

static struct board_sheet *claim_new_sheet(uint32_t *number)
{
    struct board_head *board = *payoff_board;
    *number = board->sheets_claimed++;
    struct board_sheet *sheet =
        *number < board->sheet_limit ? payoff_link_map_sheet(*number) : NULL;
    if (!sheet) {
        payoff_link_report(BOARD_NO_SHEET);
        return NULL;
    }
    sheet->pid = own_pid;
    sheet->began = sheet->changed = payoff_link_now();
    sheet->program = program_identity();
    sheet->switches = board->switches;
    board->owners[*number] = payoff_thread_id();
    return sheet;
}

struct board_sheet *payoff_link_claim_sheet(uint32_t *number)
{
    return find_own_sheet(number) ?: claim_new_sheet(number);
}

void payoff_link_ask(const struct board_socket *request)
{
    if (!request->size || !payoff_link_allows_call())
        return;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char answer;
    if (fd < 0 || TEMP_FAILURE_RETRY(connect(fd, &request->address, request->size)) < 0 ||
        TEMP_FAILURE_RETRY(read(fd, &answer, sizeof answer)) != sizeof answer)
        payoff_link_report(BOARD_NO_PAUSE);
    if (fd >= 0)
        close(fd);
}

void payoff_link_report(enum board_trouble trouble)
{
    (*payoff_board)->troubles |= trouble;
}

uint64_t payoff_link_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
