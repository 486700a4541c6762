// A thread's own counters, for `payoff stat`. They follow it from one CPU to another.
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/markers/internal.h"

// The program's own files keep the numbers that they would have had.
static int move_out_of_the_way(int fd)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    int lowest = limit.rlim_cur < 2048 ? (int)limit.rlim_cur / 2 : 1024;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, lowest);
    close(fd);
    return moved;
}

static int open_counter(const struct thread_counters *counters, uint32_t position)
{
    const struct board_counter *counter = &(*payoff_board)->counters[position];
    int leader = counter->leader < position ? counters->fds[counter->leader] : -1;
    int fd = (int)syscall(SYS_perf_event_open, &counter->attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -1 : move_out_of_the_way(fd);
}

static void give_up(struct board_sheet *sheet, uint32_t position)
{
    sheet->counters.fds[position] = -1;
    sheet->failed_counters |= UINT64_C(1) << position;
    payoff_link_report(BOARD_NO_COUNTER);
}

void payoff_counters_open(struct board_sheet *sheet)
{
    struct thread_counters *counters = &sheet->counters;
    *counters = (struct thread_counters){ .count = (*payoff_board)->counter_count };
    if (counters->count && !payoff_link_allows_call()) {
        sheet->failed_counters = UINT64_MAX;
        counters->count = 0;
    }
    for (uint32_t i = 0; i < counters->count; i++) {
        counters->fds[i] = open_counter(counters, i);
        if (counters->fds[i] < 0 || ioctl(counters->fds[i], PERF_EVENT_IOC_ID, &counters->ids[i]))
            give_up(sheet, i);
    }
}

// The program may have closed it, and opened a file of its own under the same number.
static bool is_ours(const struct thread_counters *counters, uint32_t position)
{
    uint64_t id = 0;
    return counters->fds[position] >= 0 &&
           ioctl(counters->fds[position], PERF_EVENT_IOC_ID, &id) == 0 &&
           id == counters->ids[position];
}

void payoff_counters_close(struct thread_counters *counters)
{
    for (uint32_t i = 0; i < counters->count; i++) {
        if (is_ours(counters, i))
            close(counters->fds[i]);
    }
    counters->count = 0;
}

// The system call itself, because read() could cancel the thread.
static bool read_counter(const struct thread_counters *counters, uint32_t position,
                         struct board_reading *reading)
{
    return is_ours(counters, position) &&
           syscall(SYS_read, counters->fds[position], reading, sizeof *reading) == sizeof *reading;
}

void payoff_counters_read(struct board_sheet *sheet, struct board_reading *totals)
{
    struct thread_counters *counters = &sheet->counters;
    int saved_errno = errno;
    for (uint32_t i = 0; i < counters->count; i++) {
        struct board_reading now;
        if (!read_counter(counters, i, &now)) {
            give_up(sheet, i);
            continue;
        }
        if (totals) {
            totals[i].count += now.count - counters->last[i].count;
            totals[i].enabled += now.enabled - counters->last[i].enabled;
            totals[i].running += now.running - counters->last[i].running;
        }
        counters->last[i] = now;
    }
    errno = saved_errno;
}
