// payoff.h: each thread's way through its regions, from its first marker to its end or a fork.
#include "payoff.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

#include "runtime/markers/internal.h"

#define CALLS_BETWEEN_TIMINGS 256

struct marked_thread {
    struct board_sheet *sheet; // NULL before its first marker, and if there is none to be had
    uint32_t number;
    uint32_t calls;
    bool has_tried;
    volatile bool is_busy; // a marker in a signal handler must leave the sheet alone
};

static _Thread_local struct marked_thread this_thread;
static pthread_key_t ending;

static void log_change(struct board_sheet *sheet)
{
    uint64_t count = atomic_load_explicit(&sheet->log_count, memory_order_relaxed);
    uint64_t entry = (sheet->changed - (*payoff_board)->epoch) << BOARD_PATH_BITS | sheet->path;
    atomic_store_explicit(&sheet->log[count % BOARD_LOG_SIZE], entry, memory_order_relaxed);
    atomic_store_explicit(&sheet->log_count, count + 1, memory_order_release);
}

static void tell_simulator(const struct marked_thread *thread)
{
    if ((*payoff_board)->has_native && !payoff_link_allows_call())
        return; // the call might reach the kernel
    int saved_errno = errno;
    const struct board_sheet *sheet = thread->sheet;
    prctl(BOARD_PRCTL, (unsigned long)BOARD_MARK(thread->number, sheet->path),
          (unsigned long)sheet->is_paused, 0UL, 0UL);
    errno = saved_errno;
}

// Charges the present path with all that has happened since the last change.
static void settle(struct marked_thread *thread)
{
    struct board_sheet *sheet = thread->sheet;
    if (sheet->counters.count)
        payoff_counters_read(sheet, sheet->is_paused ? NULL : sheet->readings[sheet->path]);
    uint64_t now = payoff_link_now();
    if (!sheet->is_paused)
        sheet->paths[sheet->path].time += now - sheet->changed;
    uint32_t switches = (*payoff_board)->switches;
    if (switches != sheet->switches)
        sheet->paths[sheet->path].doubtful_time += now - sheet->changed;
    sheet->switches = switches;
    sheet->changed = now;
}

static void change_path(struct marked_thread *thread, uint32_t path)
{
    const struct board_head *board = *payoff_board;
    if (board->purpose != BOARD_SIMULATING)
        settle(thread);
    thread->sheet->path = path;
    thread->sheet->is_paused = board->is_paused;
    if (board->purpose == BOARD_SAMPLING)
        log_change(thread->sheet);
    else if (board->purpose == BOARD_SIMULATING)
        tell_simulator(thread);
}

static void start_thread(struct marked_thread *thread)
{
    int saved_errno = errno;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    thread->has_tried = true;
    struct board_sheet *sheet = payoff_link_claim_sheet(&thread->number);
    if (sheet) {
        if (!sheet->users++)
            payoff_counters_open(sheet);
        pthread_setspecific(ending, thread);
        thread->sheet = sheet;
    }
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}

// NULL if the call is to do nothing. Otherwise the thread is busy until the caller clears that.
static struct marked_thread *occupy(void)
{
    struct marked_thread *thread = &this_thread;
    if (!*payoff_board || thread->is_busy)
        return NULL;
    thread->is_busy = true;
    if (!thread->has_tried)
        start_thread(thread);
    thread->is_busy = thread->sheet != NULL;
    return thread->sheet ? thread : NULL;
}

static struct board_region *enter(struct marked_thread *thread, const char *name, size_t length)
{
    struct board_sheet *sheet = thread->sheet;
    uint32_t number = payoff_sheet_region(sheet, name, length);
    struct board_region *region = &sheet->regions[number];
    if (number && !region->depth++) {
        uint32_t path = payoff_sheet_path_with(sheet, sheet->path, number);
        region->open_path = path == sheet->path ? 0 : (uint16_t)path;
        change_path(thread, path);
    }
    return region;
}

static void begin(const char *name, size_t length)
{
    struct marked_thread *thread = occupy();
    if (!thread)
        return;
    const struct board_region *region = enter(thread, name, length);
    thread->sheet->paths[region->open_path].calls += !thread->sheet->is_paused;
    thread->is_busy = false;
}

// Interruptions only add, so the least is kept.
static void begin_and_time(const char *name, size_t length)
{
    uint64_t first = payoff_link_now();
    uint64_t start = payoff_link_now();
    begin(name, length);
    uint64_t taken = payoff_link_now() - start;
    uint64_t clock_cost = start - first;
    struct board_sheet *sheet = this_thread.sheet;
    if (sheet && taken > 2 * clock_cost &&
        (!sheet->call_cost || taken - clock_cost < sheet->call_cost))
        sheet->call_cost = taken - clock_cost;
}

void payoff_regions_begin(const char *name, size_t length)
{
    if (!*payoff_board)
        return;
    if (++this_thread.calls % CALLS_BETWEEN_TIMINGS || (*payoff_board)->purpose == BOARD_SIMULATING)
        begin(name, length);
    else
        begin_and_time(name, length);
}

// Most often it is the innermost, which saves hashing its name.
static uint32_t region_to_end(struct board_sheet *sheet, const char *name, size_t length)
{
    uint32_t innermost = sheet->paths[sheet->path].region;
    return innermost && payoff_sheet_is_named(sheet, innermost, name, length)
               ? innermost
               : payoff_sheet_region(sheet, name, length);
}

bool payoff_regions_end(const char *name, size_t length)
{
    struct marked_thread *thread = occupy();
    if (!thread)
        return true;
    struct board_sheet *sheet = thread->sheet;
    uint32_t number = region_to_end(sheet, name, length);
    struct board_region *region = &sheet->regions[number];
    bool is_open = region->depth;
    if (!is_open)
        region->stray_ends++;
    else if (!--region->depth)
        change_path(thread, payoff_sheet_path_without(sheet, sheet->path, number));
    thread->is_busy = false;
    return is_open;
}

struct board_sheet *payoff_regions_sheet(void)
{
    struct marked_thread *thread = occupy();
    if (!thread)
        return NULL;
    change_path(thread, thread->sheet->path);
    thread->is_busy = false;
    return thread->sheet;
}

void payoff_region_begin(const char *name)
{
    if (*payoff_board)
        payoff_regions_begin(name, name ? strlen(name) : 0);
}

void payoff_region_end(const char *name)
{
    if (*payoff_board)
        payoff_regions_end(name, name ? strlen(name) : 0);
}

// A switch that the thread asks for itself falls at a change, and leaves none of its time in doubt.
static void ask_for_switch(const struct board_socket *request)
{
    struct board_sheet *sheet = payoff_regions_sheet();
    payoff_link_ask(request);
    if (sheet)
        sheet->switches = (*payoff_board)->switches;
}

// The thread's own accounts change on the paused side of the wait for payoff.
static void set_paused(bool is_paused)
{
    struct board_head *board = *payoff_board;
    if (!board)
        return;
    int saved_errno = errno;
    if (!is_paused)
        ask_for_switch(&board->resume);
    board->is_paused = is_paused;
    if (is_paused)
        ask_for_switch(&board->pause);
    else
        payoff_regions_sheet();
    errno = saved_errno;
}

void payoff_pause(void)
{
    set_paused(true);
}

void payoff_resume(void)
{
    set_paused(false);
}

static void end_thread(void *context)
{
    struct marked_thread *thread = context;
    if (!*payoff_board || !thread->sheet)
        return;
    thread->is_busy = true;
    settle(thread);
    if (!--thread->sheet->users) {
        thread->sheet->is_closed = true;
        payoff_counters_close(&thread->sheet->counters);
    }
    payoff_link_unmap_sheet(thread->sheet);
    thread->sheet = NULL;
}

// The parent goes on meanwhile, so only what never changes is read: its paths and their names.
static void enter_again(struct marked_thread *thread, const struct board_sheet *parent,
                        uint32_t path)
{
    if (!path)
        return;
    enter_again(thread, parent, parent->paths[path].parent);
    const char *name = parent->regions[parent->paths[path].region].name;
    enter(thread, name, strlen(name))->is_inherited = true;
}

// The child will not have its parent's sheet mapped.
static _Thread_local uint32_t path_at_fork;
static _Thread_local struct thread_counters counters_at_fork;

static void before_fork(void)
{
    const struct board_sheet *sheet =
        *payoff_board && payoff_link_allows_call() ? this_thread.sheet : NULL;
    path_at_fork = sheet ? sheet->path : 0;
    if (sheet)
        counters_at_fork = sheet->counters;
}

// The child is in the regions that its parent was in.
static void start_child(void)
{
    int saved_errno = errno;
    uint32_t parent_number = this_thread.number;
    payoff_counters_close(&counters_at_fork);
    this_thread = (struct marked_thread){ 0 };
    struct board_sheet *parent =
        payoff_link_renew() && path_at_fork ? payoff_link_map_sheet(parent_number) : NULL;
    if (parent) {
        if (occupy() && this_thread.sheet->users == 1)
            enter_again(&this_thread, parent, path_at_fork);
        this_thread.is_busy = false;
        payoff_link_unmap_sheet(parent);
    }
    errno = saved_errno;
}

// As early as a program may, for its own constructors may have markers.
__attribute__((constructor(101))) static void start_process(void)
{
    int saved_errno = errno;
    if (payoff_link_find() &&
        (pthread_key_create(&ending, end_thread) || pthread_atfork(before_fork, NULL, start_child)))
        *payoff_board = NULL;
    errno = saved_errno;
}

// Threads that end later must not call into a library that has been unloaded.
__attribute__((destructor(101))) static void end_process(void)
{
    if (!*payoff_board)
        return;
    end_thread(&this_thread);
    pthread_key_delete(ending);
}
