// The board: a file in memory through which marked programs tell payoff of their regions.
//
// payoff holds it at one of a few known descriptors, and the library looks for those in its
// ancestors, so the program's environment and descriptors stay as they were. It begins with a
// head, and each thread that calls a marker claims a sheet, which that thread alone writes. So
// there are no locks, and a program that is killed loses nothing.
//
// The library is linked statically, so a program and its plugins may each have a copy, and those
// share a thread's sheet. A later payoff must go on serving this layout under this name.
#pragma once

#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/un.h>

#define BOARD_NAME "payoff-markers-1"
#define BOARD_FIRST_FD 240
#define BOARD_FD_CHOICES 4

#define BOARD_SHEETS (1u << 14)
#define BOARD_REGIONS (1u << 10)
#define BOARD_PATH_BITS 12
#define BOARD_PATHS (1u << BOARD_PATH_BITS)
#define BOARD_NAME_SIZE 128
#define BOARD_COUNTERS 48
#define BOARD_LOG_SIZE (1u << 20)

// A mark is a sheet's number and one of its paths, or 0 outside all regions.
#define BOARD_MARK(sheet, path) ((path) ? (sheet) << BOARD_PATH_BITS | (path) : 0)

// A simulated thread tells of each change with prctl(BOARD_PRCTL, mark, is_paused), which the
// kernel itself would only refuse.
#define BOARD_PRCTL 0x5061794d

enum board_purpose {
    BOARD_SAMPLING,   // threads keep a log of their changes
    BOARD_COUNTING,   // threads read the head's counters
    BOARD_SIMULATING, // threads tell of each change
};

// What went wrong in some thread, as bits.
enum board_trouble {
    BOARD_NO_SHEET = 1 << 0,
    BOARD_NO_ROOM = 1 << 1, // for a region or a path
    BOARD_LONG_NAME = 1 << 2,
    BOARD_NO_NAME = 1 << 3,
    BOARD_NO_PAUSE = 1 << 4,
    BOARD_NO_COUNTER = 1 << 5,
    BOARD_SWITCHED = 1 << 6, // it asked for LIKWID's next group
    BOARD_CONFINED = 1 << 7, // it left out what would have needed a system call
    BOARD_NO_CLOCK = 1 << 8, // its process may forbid reading the clock
    BOARD_NO_FILE = 1 << 9,  // it asked for LIKWID's file of results
};

struct board_socket {
    struct sockaddr_un address;
    uint32_t size; // 0 if there is none
};

struct board_counter {
    uint32_t event;  // on a hybrid processor, an event has one counter for each kind of core
    uint32_t leader; // of its group: an earlier counter, or itself
    union {
        struct perf_event_attr attr;
        uint64_t room[32]; // newer kernels' headers make it larger
    };
};

struct board_head {
    uint32_t purpose;
    uint32_t sheet_limit;
    uint64_t epoch; // the log's times count from this
    struct board_socket pause;
    struct board_socket resume;
    uint32_t counter_count;
    struct board_counter counters[BOARD_COUNTERS];

    _Atomic uint32_t is_paused;
    _Atomic uint32_t switches; // how often payoff has started or stopped counting
    _Atomic uint32_t troubles;
    _Atomic uint32_t sheets_claimed;
    _Atomic int32_t owners[BOARD_SHEETS]; // a thread's id, once its sheet is ready
    _Atomic uint32_t has_native;          // the simulator has let some thread go
};

// As the kernel gives it, with PERF_FORMAT_TOTAL_TIME_ENABLED and PERF_FORMAT_TOTAL_TIME_RUNNING.
struct board_reading {
    uint64_t count;
    uint64_t enabled;
    uint64_t running;
};

// A thread's own.
struct thread_counters {
    uint32_t count;
    int fds[BOARD_COUNTERS]; // -1 for one that failed
    uint64_t ids[BOARD_COUNTERS];
    struct board_reading last[BOARD_COUNTERS];
};

struct board_region {
    char name[BOARD_NAME_SIZE];
    uint64_t stray_ends;
    uint32_t depth;      // how often it is open
    uint16_t open_path;  // through which it was entered
    uint16_t first_path; // of those that end in it
    bool is_inherited;   // it was open at the fork that made this thread
    bool was_reset;
};

// The regions that are open, in the order of entry. Path 0 has none, and region 0 is none.
struct board_path {
    uint16_t parent; // an earlier path
    uint16_t region;
    uint16_t next; // that ends in the same region
    uint64_t calls;
    uint64_t time;          // for which it was the whole of what was open
    uint64_t doubtful_time; // between two changes that had a switch of payoff's between them
};

struct board_sheet {
    int32_t pid;
    uint64_t program; // tells it from the sheet that the thread had before an exec
    uint32_t users;   // copies of the library
    uint64_t began;
    uint32_t region_count; // these two are the highest numbers in use
    uint32_t path_count;
    uint32_t path;            // now
    uint32_t is_paused;       // as of the last change
    uint32_t switches;        // likewise
    uint32_t is_closed;       // the thread has ended in good order
    uint64_t changed;         // when
    uint64_t call_cost;       // the least that a marker was seen to take; 0 if none was timed
    uint64_t failed_counters; // bits
    _Atomic uint64_t log_count;
    struct thread_counters counters;

    uint16_t buckets[2 * BOARD_REGIONS]; // regions, by the hash of their names
    struct board_region regions[BOARD_REGIONS];
    struct board_path paths[BOARD_PATHS];
    struct board_reading readings[BOARD_PATHS][BOARD_COUNTERS];

    // A ring of the latest changes: each is a time, above the BOARD_PATH_BITS of the new path.
    _Atomic uint64_t log[BOARD_LOG_SIZE];
};

#define BOARD_PAGES(size) (((size) + 4095) / 4096 * 4096)

static inline uint64_t board_sheet_offset(uint32_t number)
{
    return BOARD_PAGES(sizeof(struct board_head)) +
           number * BOARD_PAGES(sizeof(struct board_sheet));
}
