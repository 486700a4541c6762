#include "record/perf/ring.h"

#include <sys/mman.h>
#include <sys/user.h>

struct error *ring_map(struct ring *ring, int fd, size_t size)
{
    // Only with a writable mapping does the kernel heed the tail, and spare unread records.
    uint8_t *memory = mmap(NULL, PAGE_SIZE + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return error_errno("cannot map a buffer of %zu KiB for samples", size / KIB);
    *ring = (struct ring){
        .control = (struct perf_event_mmap_page *)memory,
        .data = memory + PAGE_SIZE,
        .size = size,
    };
    return NULL;
}

void ring_deinit(struct ring *ring)
{
    if (ring->control)
        munmap(take(&ring->control), PAGE_SIZE + ring->size);
    vec_deinit(&ring->joined);
}

void ring_look(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

void ring_advance(struct ring *ring)
{
    ring->tail += ring->peeked_size;
    ring->peeked_size = 0;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static const uint8_t *in_one_piece(struct ring *ring, size_t offset, size_t size)
{
    size_t before_end = ring->size - offset;
    if (size <= before_end)
        return ring->data + offset;
    vec_reserve(&ring->joined, size);
    memcpy(ring->joined.items, ring->data + offset, before_end);
    memcpy(ring->joined.items + before_end, ring->data, size - before_end);
    return ring->joined.items;
}

bool ring_peek(struct ring *ring, struct cursor *record)
{
    return ring_peek_start(ring, SIZE_MAX, record);
}

bool ring_peek_start(struct ring *ring, size_t most, struct cursor *record)
{
    size_t unread = ring->head - ring->tail;
    if (!unread)
        return false;
    size_t offset = ring->tail & (ring->size - 1);
    struct perf_event_header header;
    memcpy(&header, in_one_piece(ring, offset, sizeof header), sizeof header);

    // Nothing after an impossible size can be trusted, and stopping at it would clog the ring.
    if (header.size < sizeof header || header.size > MIN(unread, ring->size)) {
        ring->peeked_size = unread;
        ring_advance(ring);
        return false;
    }
    ring->peeked_size = header.size;
    size_t size = MIN(header.size, most);
    *record = cursor_over(in_one_piece(ring, offset, size), size);
    return true;
}
