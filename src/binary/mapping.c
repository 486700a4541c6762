#include "binary/mapping.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/granules.h"

// Guards are reused and never freed, so that the handler can walk them without a lock.
struct mapping_guard {
    _Atomic uintptr_t start;
    _Atomic uintptr_t end; // 0 in a free guard
    atomic_bool has_fired;
    struct mapping_guard *next;
};

static struct mapping_guard *_Atomic guards;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction previous_action;

static bool map_zeros_from(uintptr_t address)
{
    for (struct mapping_guard *guard = guards; guard; guard = guard->next) {
        uintptr_t end = guard->end;
        if (address >= end || address < guard->start || end != guard->end)
            continue;
        guard->has_fired = true;
        uintptr_t page = address & ~(PAGE_BYTES - 1);
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
        return mmap((void *)page, end - page, PROT_READ, flags, -1, 0) != MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context UNUSED)
{
    int saved_errno = errno;
    if (info->si_code != BUS_ADRERR || !map_zeros_from((uintptr_t)info->si_addr)) {
        sigaction(number, &previous_action, NULL);
        raise(number);
    }
    errno = saved_errno;
}

static void install_handler(void)
{
    struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
    struct sigaction replaced;
    if (sigaction(SIGBUS, &action, &replaced) == 0 && replaced.sa_sigaction != on_bus_error)
        previous_action = replaced;
}

static struct mapping_guard *free_guard(void)
{
    for (struct mapping_guard *guard = guards; guard; guard = guard->next) {
        if (!guard->end)
            return guard;
    }
    struct mapping_guard *guard = new_object(struct mapping_guard);
    guard->next = guards;
    guards = guard;
    return guard;
}

struct mapping_guard *mapping_guard_create(const void *bytes, size_t size)
{
    pthread_mutex_lock(&lock);
    install_handler();
    struct mapping_guard *guard = free_guard();
    guard->has_fired = false;
    guard->start = (uintptr_t)bytes;
    guard->end = (uintptr_t)bytes + size;
    pthread_mutex_unlock(&lock);
    return guard;
}

void mapping_guard_destroy(struct mapping_guard *guard)
{
    if (guard)
        guard->end = 0;
}

bool mapping_guard_has_fired(const struct mapping_guard *guard)
{
    return guard && guard->has_fired;
}
