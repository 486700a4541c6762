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

#include "runtime/markers/internal.h"

#define BOARD_LINK "/memfd:" BOARD_NAME " (deleted)"
#define MOST_ANCESTORS 32

static struct board_head *no_board;
struct board_head **payoff_board = &no_board;

static char board_path[64];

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

// 0 if it has none. The line reads "PID (NAME) STATE PARENT".
static pid_t parent_of(pid_t pid)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size < 0 ? 0 : size] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool find_board(void)
{
    pid_t pid = getppid();
    for (int i = 0; pid > 0 && i < MOST_ANCESTORS; i++, pid = parent_of(pid)) {
        if (holds_board(pid))
            return true;
    }
    return false;
}

bool payoff_link_renew(void)
{
    *payoff_board = map_part(0, sizeof(struct board_head));
    return *payoff_board;
}

bool payoff_link_find(void)
{
    if (!find_board())
        return false;
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || madvise(page, 1, MADV_WIPEONFORK) < 0)
        return false;
    payoff_board = page;
    return payoff_link_renew();
}

struct board_sheet *payoff_link_map_sheet(uint32_t number)
{
    return map_part(board_sheet_offset(number), sizeof(struct board_sheet));
}

void payoff_link_unmap_sheet(struct board_sheet *sheet)
{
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
    for (pid_t tid = gettid(); after && board->owners[after - 1] != tid;)
        after--;
    struct board_sheet *sheet = after ? payoff_link_map_sheet(after - 1) : NULL;
    if (!sheet)
        return NULL;
    if (sheet->users && sheet->pid == getpid() && sheet->program == program_identity()) {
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
    sheet->pid = getpid();
    sheet->began = sheet->changed = payoff_link_now();
    sheet->program = program_identity();
    sheet->switches = board->switches;
    board->owners[*number] = gettid();
    return sheet;
}

struct board_sheet *payoff_link_claim_sheet(uint32_t *number)
{
    return find_own_sheet(number) ?: claim_new_sheet(number);
}

void payoff_link_ask(const struct board_socket *request)
{
    if (!request->size)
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
