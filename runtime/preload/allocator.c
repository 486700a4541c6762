#include "runtime/preload/allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unwind.h>

#include "runtime/preload/any_glibc.h"
#include "runtime/preload/heap.h"
#include "runtime/preload/heap_sampler.h"
#include "runtime/preload/preload.h"
#include "runtime/preload/shortcut.h"
#include "runtime/preload/tracked.h"

_Static_assert(sizeof(struct heap_allocation) <= CHANNEL_BODY_SIZE, "it must fit a record");

static void first_free(void *block);

// A thread's first allocation is never passed over, so only free() can come before these are found.
static struct {
    void (*free)(void *block);
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
} real = { .free = first_free };

// The allocator, or the unwinder, may allocate in its turn.
static __thread bool is_tracking;

// How many allocations were not passed over.
static __thread uint32_t draws;

static void find_allocator(void)
{
    if (real.free != first_free)
        return;
    real.malloc = glibc_find_next("malloc");
    real.calloc = glibc_find_next("calloc");
    real.realloc = glibc_find_next("realloc");
    real.memalign = glibc_find_next("memalign");
    real.aligned_alloc = glibc_find_next("aligned_alloc");
    real.posix_memalign = glibc_find_next("posix_memalign");
    real.free = glibc_find_next("free");
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *context)
{
    struct heap_allocation *allocation = context;
    uint64_t address = _Unwind_GetIP(frame);
    if (address)
        allocation->returns[allocation->depth++] = address;
    return allocation->depth < HEAP_STACK_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// Later on, dlsym() would clear an error that the program has yet to fetch, and the unwinder's
// first use would make a system call.
__attribute__((constructor)) static void start_tracking(void)
{
    int saved_errno = errno;
    find_allocator();
    glibc_prepare_unwinding();
    _Unwind_Backtrace(add_frame, &(struct heap_allocation){ .depth = HEAP_STACK_DEPTH - 1 });
    shortcut_aim((void *)real.malloc, (void *)real.free);
    errno = saved_errno;
}

static void first_free(void *block)
{
    find_allocator();
    real.free(block);
}

// Begins an allocation that was not passed over, and gives its weight.
static uint64_t begin(size_t size)
{
    find_allocator();
    draws++;
    if (is_tracking || !preload_wants(CHANNEL_TRACKS_HEAP))
        return 0;
    uint64_t weight = heap_sampler_draw(size);
    is_tracking = weight;
    return weight;
}

static void *finish(void *block, size_t size, uint64_t weight)
{
    if (!weight)
        return block;
    int saved_errno = errno;
    if (block && tracked_add(block)) {
        struct heap_allocation allocation = { (uintptr_t)block, size, weight, 0, { 0 } };
        _Unwind_Backtrace(add_frame, &allocation);
        if (!preload_post(CHANNEL_ALLOCATION, &allocation, sizeof allocation))
            tracked_remove(block);
    }
    errno = saved_errno;
    is_tracking = false;
    return block;
}

// This comes before the block is freed, and so before any other thread can report it as its own.
static void forget(void *block)
{
    struct heap_release release = { (uintptr_t)block };
    if (tracked_remove(block))
        preload_post(CHANNEL_RELEASE, &release, sizeof release);
}

void allocator_forget(void *block)
{
    if (tracked_may_hold(block))
        forget(block);
}

// Every allocation changes one of the two.
uint64_t allocator_mark(void)
{
    return (uint64_t)draws << 32 | (uint32_t)heap_sampler_small_bytes;
}

void *allocator_adopt(void *block, size_t size, uint64_t mark)
{
    if (mark != allocator_mark() || heap_sampler_passes_over(size))
        return block;
    return finish(block, size, begin(size));
}

bool allocator_is_in_use(void)
{
    return shortcut_is_malloc((void *)malloc);
}

void *track_malloc(size_t size)
{
    uint64_t weight = begin(size);
    return finish(real.malloc(size), size, weight);
}

void *pass_on_malloc(size_t size)
{
    return real.malloc(size);
}

void track_free(void *block)
{
    allocator_forget(block);
    real.free(block);
}

// If the product overflows, the call fails and nothing is tracked.
EXPORTED void *calloc(size_t nmemb, size_t size)
{
    if (heap_sampler_passes_over(nmemb * size))
        return real.calloc(nmemb, size);
    uint64_t weight = begin(nmemb * size);
    return finish(real.calloc(nmemb, size), nmemb * size, weight);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    allocator_forget(ptr);
    if (heap_sampler_passes_over(size))
        return real.realloc(ptr, size);
    uint64_t weight = begin(size);
    return finish(real.realloc(ptr, size), size, weight);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    uint64_t weight = heap_sampler_passes_over(size) ? 0 : begin(size);
    return finish(real.memalign(alignment, size), size, weight);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    uint64_t weight = heap_sampler_passes_over(size) ? 0 : begin(size);
    return finish(real.aligned_alloc(alignment, size), size, weight);
}

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    uint64_t weight = heap_sampler_passes_over(size) ? 0 : begin(size);
    int failure = real.posix_memalign(memptr, alignment, size);
    finish(failure ? NULL : *memptr, size, weight);
    return failure;
}
